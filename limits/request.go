package limits

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

var errClaimedTwice = errors.New("a request can make only one claim on a counter")

// Claim asks one partition of one Counter for a cost.
type Claim struct {
	counter             *Counter
	partition           []byte
	cost, limit, refill int64
	hasLimit, hasRefill bool
}

// Claim returns a claim with a cost of 1. All of a partition's bytes matter, and nil is a partition like any other.
func (c *Counter) Claim(partition []byte) Claim {
	return Claim{counter: c, partition: partition, cost: 1}
}

// WithCost sets the cost. A cost of 0 takes nothing and never waits, and is granted if anything is left.
// One above the limit can never fit.
func (c Claim) WithCost(cost int64) Claim {
	c.cost = cost
	return c
}

// WithLimit judges this claim by another limit than the Counter's. What the partition has used stays used.
func (c Claim) WithLimit(limit int64) Claim {
	c.limit, c.hasLimit = limit, true
	return c
}

// WithRefill makes the partition's token bucket refill at another rate than the Counter's, until its next claim.
func (c Claim) WithRefill(refill int64) Claim {
	c.refill, c.hasRefill = refill, true
	return c
}

// Request is the claims that stand or fall together. It also holds the memory for deciding on them, so reuse it, from
// one goroutine at a time, and do not copy it after use.
type Request struct {
	// Claims has at most one claim for each Counter.
	Claims []Claim
	// Address is where the request came from. A Counter with no room counts new partitions by it.
	Address []byte

	// Ref, if not zero, is a second name for the lease.
	Ref Ref
	// Note is kept with the lease, and comes back in its [Settlement].
	Note string
	// Track asks for a lease even if no claim needs one.
	Track bool

	configs []*config
	take    store.Take
	results []Result
}

// prepare fills r.take from the claims and their counters' present definitions.
func (r *Request) prepare(peek bool) error {
	t, n := &r.take, len(r.Claims)
	t.Claims = slices.Grow(t.Claims[:0], n)[:n]
	r.configs = r.configs[:0]
	leased, term := r.Track, time.Duration(0)
	for i := range r.Claims {
		asked, claim := &r.Claims[i], &t.Claims[i]
		defined := asked.counter.config.Load()
		r.configs = append(r.configs, defined)
		claim.Counter, claim.Partition, claim.Behind = &defined.Counter, asked.partition, false
		claim.Cost, claim.Limit, claim.Refill = min(asked.cost, MaxCount+1), defined.limit, defined.refill
		if asked.hasLimit {
			claim.Limit = asked.limit
		}
		if asked.hasRefill {
			claim.Refill = asked.refill
		}
		if err := r.check(i); err != nil {
			return fmt.Errorf("claim on %q: %w", defined.Name, err)
		}
		words := defined.Meter.Words()
		claim.State = slices.Grow(claim.State[:0], words)[:words]
		leased, term = leased || defined.Leased() && claim.Cost > 0, max(term, defined.lease)
	}
	t.Address, t.Peek, t.Lease, t.Ref = r.Address, peek, store.LeaseID{}, store.Ref{}
	if leased && !peek {
		_, _ = rand.Read(t.Lease[:]) // never fails
		t.Ref, t.Note, t.Term = store.Ref(r.Ref), r.Note, cmp.Or(term, DefaultLease).Microseconds()
	}
	return nil
}

func (r *Request) check(i int) error {
	c := &r.Claims[i]
	switch {
	case c.cost < 0:
		return checkCount("the cost", c.cost, 0)
	case c.hasLimit && (c.limit < 0 || c.limit > MaxCount):
		return checkCount("the limit", c.limit, 0)
	case c.hasRefill && (c.refill < 1 || c.refill > MaxCount):
		return checkCount("the refill", c.refill, 1)
	}
	for j := range i {
		if r.Claims[j].counter == c.counter {
			return errClaimedTwice
		}
	}
	return nil
}
