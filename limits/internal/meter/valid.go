package meter

import "slices"

// MaxSegments is the most segments of a sliding window.
const MaxSegments = 1000

// Valid reports whether a Meter that was read from outside is safe to use.
func (m *Meter) Valid() bool {
	switch m.Kind {
	case Day, Week, Month, Slots:
		return true
	case Fixed, Smooth, Stepped:
		return m.Span > 0 && m.Span <= MaxSpan
	case Sliding:
		return m.Span > 0 && m.Span <= MaxSpan && m.Segments > 0 && m.Segments <= MaxSegments
	default:
		return false
	}
}

// ValidState reports whether a State that was read from outside is safe to use with the meter.
func (m *Meter) ValidState(s State) bool {
	return m.Kind != Slots && len(s) == m.Words() && slices.Min(s) >= 0 && s[usedWord] <= MaxUsed &&
		(!m.IsBucket() || s[usedWord] == 0 || s[refillWord] > 0 && s[creditWord] < m.Span)
}
