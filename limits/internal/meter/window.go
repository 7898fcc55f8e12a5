package meter

import "time"

// IsCalendar reports whether the meter has a Zone.
func (m *Meter) IsCalendar() bool { return m.Kind == Day || m.Kind == Week || m.Kind == Month }

// Opening is the time that a State at rest records when it is charged at now: for a window, its end.
func (m *Meter) Opening(now int64) int64 {
	switch m.Kind {
	case Fixed:
		return now + m.Span
	case Day, Week, Month:
		return m.calendarEnd(time.UnixMicro(now).In(m.Zone)).UnixMicro()
	default:
		return now
	}
}

// calendarEnd is the first instant after t whose date lies in a later day, week or month. It walks the zone's
// offsets, because time.Date may pick either side of a midnight that a clock change skips or repeats.
func (m *Meter) calendarEnd(t time.Time) time.Time {
	year, month, day := t.Date()
	switch m.Kind {
	case Day:
		day++
	case Week:
		day += 7 - (int(t.Weekday())+6)%7
	default:
		month, day = month+1, 1
	}
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	for {
		_, offset := t.Zone()
		end := midnight.Add(-time.Duration(offset) * time.Second)
		if !end.After(t) {
			return t
		}
		_, change := t.ZoneBounds()
		if !change.After(t) || end.Before(change) {
			return end
		}
		t = change
	}
}
