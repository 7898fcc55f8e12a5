package limits

import (
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// Decision is the answer to a [Request].
type Decision struct {
	Allowed bool
	// Lease is not zero if an allowed request holds slots or reservations.
	Lease Lease
	// Waited is the time spent in queues.
	Waited time.Duration

	// RetryAfter is how long a denied request must wait for all its limits, and zero if it can Never fit. It allows for
	// the queue. Where only open leases are in the way, it is an estimate from how long leases have been held.
	RetryAfter time.Duration
	Never      bool
	// Cause is the index of the claim that RetryAfter or Never comes from.
	Cause int

	// Results has one entry for each claim, or none if a store that is down let the request through uncounted.
	// It is valid until the Request is used again.
	Results []Result
}

// Result is how one claim stands after the decision.
type Result struct {
	// Refused says that the claim did not fit. A limit in shadow can refuse an allowed request.
	Refused bool
	// Overflow says that the claim was counted by the request's address, for want of room.
	Overflow bool
	// Limit and Refill are the ones that the claim was judged by.
	Limit, Refill int64
	// Used can be above Limit, after an overrun or a lowered limit.
	Used int64
	// RetryAfter is the wait for this limit alone, if it denied the request.
	RetryAfter time.Duration
	// Fingerprint tells partitions apart, on every Limiter that shares the store, without giving them away.
	Fingerprint uint64

	claim *store.Claim
	now   int64
}

// Remaining is what is left of the limit.
func (r *Result) Remaining() int64 { return max(r.Limit-r.Used, 0) }

// UntilMore is how long until time adds to what is left. It is zero if it never will, as for slots.
func (r *Result) UntilMore() time.Duration {
	level := min(r.Used, r.Limit) - 1
	if level < 0 || len(r.claim.State) == 0 {
		return 0
	}
	return time.Duration(r.claim.Counter.Meter.Until(r.claim.State, r.now, level)) * time.Microsecond
}

// decision reads the store's answer to a request that stands in no queue.
func (l *Limiter) decision(r *Request) Decision {
	t := &r.take
	if t.Uncounted {
		return Decision{Allowed: true}
	}
	r.results = r.results[:0]
	for i := range t.Claims {
		c := &t.Claims[i]
		r.results = append(r.results, Result{
			Refused: !c.Fits, Overflow: c.Overflow, Limit: c.Limit, Refill: c.Refill, Used: c.Used(),
			Fingerprint: c.Key.Lo, claim: c, now: t.Now,
		})
	}
	if t.Granted {
		return Decision{Allowed: true, Lease: Lease{store.Handle{ID: t.Lease}}, Results: r.results}
	}

	d := Decision{Results: r.results}
	var allAhead []order
	for i := range t.Claims {
		claim := &t.Claims[i]
		switch {
		case !denies(claim):
		case neverFits(claim):
			if !d.Never {
				d.Never, d.RetryAfter, d.Cause = true, 0, i
			}
		default:
			var ahead []order
			if r.configs[i].queue.Limit > 0 {
				ahead = l.lines.ahead(lineOf(claim), nil)
				allAhead = append(allAhead, ahead...)
			}
			wait := retryAfter(claim, t.Now, ahead, r.Claims[i].counter.meanHold())
			if r.results[i].RetryAfter = wait; !d.Never && wait > d.RetryAfter {
				d.RetryAfter, d.Cause = wait, i
			}
		}
	}
	if len(allAhead) > 0 && len(t.Claims) > 1 && !d.Never {
		d.RetryAfter = max(d.RetryAfter, timeToFitAll(t, allAhead))
	}
	return d
}

func denies(c *store.Claim) bool    { return !c.Fits && !c.Counter.Shadow }
func neverFits(c *store.Claim) bool { return c.Need() > c.Limit }
