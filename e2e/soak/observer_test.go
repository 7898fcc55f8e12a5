//go:build soak

package soak

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// transit is how long a log entry may take to reach the store, or a small state file to be written.
	transit = time.Second
	// clockSlack is for the store's clock, which is not the observer's.
	clockSlack = time.Millisecond
)

type span struct{ from, to moment }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }
func (s span) holds(other span) bool    { return s.from <= other.from && other.to <= s.to }

func (c *call) admission() span { return span{c.Sent, c.arrived} }

// allowance is all that the manual lets the injected faults do. Outside its spans, every limit is exact.
type allowance struct {
	unreported []span // log entries may be lost or late
	refusing   []span // callers may get a 503
	forgotten  []span // what was admitted is lost at the span's end
	outages    []outage
	// countingLocally is the number of replicas that count rates and slots by themselves during an outage.
	countingLocally int
}

// outage is a time in which some replica may be without Redis. In its dark part, all certainly are.
type outage struct {
	span
	dark span
}

func anyOverlaps(spans []span, s span) bool { return slices.ContainsFunc(spans, s.overlaps) }

// finding is the nearest that any user came to a rule's bound, or the furthest beyond it.
type finding struct {
	used, most int
	user       string
	during     span
}

func (f finding) exceeded() bool { return f.used > f.most }

func (f finding) String() string {
	return fmt.Sprintf("%d of at most %d (%s, from %v to %v)",
		f.used, f.most, f.user, f.during.from.Round(time.Millisecond), f.during.to.Round(time.Millisecond))
}

func worse(a, b finding) finding {
	if a.user == "" || b.user != "" && b.used-b.most > a.used-a.most {
		return b
	}
	return a
}

// observe judges a rule by the calls that reached the upstream. It knows nothing of the limiter but the manual.
func (a *allowance) observe(l *lane, r *rule, seen []*call) finding {
	calls := where(seen, func(c *call) bool { return c.Path == l.path })
	replicas := a.countingLocally
	if l.hasBudget() {
		replicas = 0
	}

	var duringOutages finding
	for _, o := range a.outages {
		if replicas > 0 && r.kind == slots {
			continue // slots that are counted locally come free by a timer, so they have no hard bound
		}
		dark := where(calls, func(c *call) bool { return o.dark.holds(c.admission()) })
		duringOutages = worse(duringOutages, a.judge(r, dark, replicas))
		if replicas > 0 {
			dim := where(calls, func(c *call) bool { return o.overlaps(c.admission()) })
			duringOutages = worse(duringOutages, a.judge(r, dim, replicas+1))
		}
	}
	if duringOutages.exceeded() {
		return duringOutages
	}
	return a.judge(r, where(calls, func(c *call) bool {
		return replicas == 0 || !slices.ContainsFunc(a.outages, func(o outage) bool { return o.overlaps(c.admission()) })
	}), 1)
}

// judge holds each user's calls against so many times the rule's bound, in every stretch from the sending of one call to
// the arrival of another.
func (a *allowance) judge(r *rule, calls []*call, times int) (worst finding) {
	byUser, disturbed, forgottenAt := map[string][]*call{}, map[*call]bool{}, map[*call]moment{}
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Compare(b.Sent, a.Sent) })
	for _, c := range calls {
		byUser[c.User] = append(byUser[c.User], c)
		disturbed[c] = anyOverlaps(a.unreported, span{c.Sent, c.ended + transit})
		forgottenAt[c] = never
		if i := slices.IndexFunc(a.forgotten, c.admission().overlaps); i >= 0 {
			forgottenAt[c] = a.forgotten[i].to
		}
	}
	for user, latestFirst := range byUser {
		for _, last := range latestFirst {
			at, used := last.arrived, 0
			for _, c := range latestFirst {
				if c.arrived <= at && at < forgottenAt[c] {
					used += r.weight(c, at, disturbed[c])
					worst = worse(worst, finding{used, times * r.most(at-c.Sent+clockSlack), user, span{c.Sent, at}})
				}
			}
		}
	}
	return worst
}

func where(calls []*call, keep func(*call) bool) []*call {
	return slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return !keep(c) })
}
