package meter

// IsBucket reports whether the meter has a refill.
func (m *Meter) IsBucket() bool { return m.Kind == Smooth || m.Kind == Stepped }

// SetRefill makes a bucket refill at this rate from now on, and reports whether that changed the State.
func (m *Meter) SetRefill(s State, refill int64) bool {
	if !m.IsBucket() || s[usedWord] == 0 || s[refillWord] == refill {
		return false
	}
	s[refillWord] = refill
	return true
}

// drain credits the refill since the State's time.
func (m *Meter) drain(s State, now int64) {
	elapsed := max(now-s[timeWord], 0)
	if m.Kind == Stepped {
		elapsed -= elapsed % m.Span
	}
	tokens, credit := mulAddDiv(elapsed, s[refillWord], s[creditWord], m.Span)
	s[usedWord] -= min(tokens, s[usedWord])
	s[timeWord] += elapsed
	s[creditWord] = credit
}

// takeUndrained caps a refund at what the refill has left of the marked level, to the fraction of a token. Refunding
// more could let a burst exceed the limit, since the bucket may have been full in between.
func (m *Meter) takeUndrained(s State, amount int64, mark Mark) (taken int64) {
	refilled, fraction := mulAddDiv(max(s[timeWord]-mark.At, 0), s[refillWord], 0, m.Span)
	undrained := max(mark.Level-refilled, 0)
	if amount < undrained || undrained == 0 {
		return min(amount, undrained)
	}
	if s[creditWord] -= fraction; s[creditWord] < 0 {
		s[creditWord] += m.Span
		undrained--
	}
	return undrained
}

// timeToDrain is how long after the State's time excess tokens are back.
func (m *Meter) timeToDrain(s State, excess int64) int64 {
	refill := s[refillWord]
	if m.Kind == Stepped {
		return min((excess+refill-1)/refill, MaxSpan/m.Span) * m.Span
	}
	// (excess*Span - credit) / refill, rounded up, with no negative term.
	wait, _ := mulAddDiv(excess-1, m.Span, m.Span-s[creditWord]+refill-1, refill)
	return min(wait, MaxSpan)
}
