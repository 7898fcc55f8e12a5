package policy

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/sluice-limiter/sluice/limits"
)

// NeedsBody reports whether a decision may depend on the model that a request's body names.
func (p *Policy) NeedsBody() bool {
	for source := range p.Sources() {
		if source.Kind == FromModel {
			return true
		}
	}
	return slices.ContainsFunc(p.matches(), func(m Match) bool { return len(m.Models) > 0 })
}

// HasBudget reports whether any limit counts usage, in shadow or not.
func (p *Policy) HasBudget() bool {
	return slices.ContainsFunc(p.Limits, func(l Limit) bool { return l.IsBudget() })
}

// EnforcesBudget reports whether a budget can deny requests.
func (p *Policy) EnforcesBudget() bool {
	return slices.ContainsFunc(p.Limits, func(l Limit) bool { return l.IsBudget() && !l.Shadow })
}

// LongestWait is the longest that a request may be held, in a queue or for a log entry that is on its way.
func (p *Policy) LongestWait() (longest time.Duration) {
	for _, l := range p.Limits {
		longest = max(longest, l.Queue.MaxWait, l.Grace)
	}
	return longest
}

// ShortestLease is the shortest lease of the concurrency limits, or limits.DefaultLease if there is none.
func (p *Policy) ShortestLease() time.Duration {
	var leases []time.Duration
	for _, l := range p.Limits {
		if slots, ok := l.Algorithm.(limits.Concurrency); ok {
			leases = append(leases, cmp.Or(slots.Lease, limits.DefaultLease))
		}
	}
	if len(leases) == 0 {
		return limits.DefaultLease
	}
	return slices.Min(leases)
}

// Sources yields every source that is read: in a by, a match, a cost or an override, or to be revealed.
// A source comes once for each use.
func (p *Policy) Sources() iter.Seq[Source] {
	var sources []Source
	for _, identity := range p.Identities {
		if identity.Revealed {
			sources = append(sources, identity.Sources...)
		}
	}
	for _, match := range p.matches() {
		sources = append(sources, match.identitySources()...)
	}
	for _, l := range p.Limits {
		sources = append(sources, l.bySources()...)
		amounts := []*Amount{&l.Cost}
		for _, o := range l.Overrides {
			amounts = append(amounts, o.Limit, o.Refill, o.Cost)
		}
		for _, amount := range amounts {
			if amount != nil && amount.Source != nil {
				sources = append(sources, *amount.Source)
			}
		}
	}
	return slices.Values(sources)
}

// Capacity is the number that the limit's algorithm calls limit.
func (l *Limit) Capacity() int64 {
	switch a := l.Algorithm.(type) {
	case limits.FixedWindow:
		return a.Limit
	case limits.CalendarWindow:
		return a.Limit
	case limits.SlidingWindow:
		return a.Limit
	case limits.TokenBucket:
		return a.Limit
	case limits.Concurrency:
		return a.Limit
	default:
		return 0
	}
}

func (p *Policy) matches() []Match {
	all := slices.Clone(p.Exempt)
	for _, l := range p.Limits {
		all = append(append(all, l.Match...), l.Exempt...)
		for _, o := range l.Overrides {
			all = append(all, o.Match...)
		}
	}
	return all
}

func (l *Limit) bySources() (sources []Source) {
	for _, identity := range l.By {
		sources = append(sources, identity.Sources...)
	}
	return sources
}

func (m Match) identitySources() (sources []Source) {
	for _, condition := range m.Identities {
		sources = append(sources, condition.Identity.Sources...)
	}
	return sources
}
