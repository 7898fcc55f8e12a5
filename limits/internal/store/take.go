package store

import "github.com/sluice-limiter/sluice/limits/internal/meter"

// Take is one request's claims, and the store's answer. The limiter reuses it, so a store keeps no part of it.
type Take struct {
	Claims  []Claim // at most one for each counter
	Address []byte  // picks the overflow bucket
	Peek    bool    // answer, but change nothing

	Lease LeaseID // if not zero, a granted Take records this lease, even with no Hold
	Ref   Ref     // if not zero, a second name for the lease; the newest lease has it
	Term  int64   // how long the lease stays open without a renewal
	Note  string  // kept with the lease

	Now       int64
	Granted   bool // every claim that is not in shadow fits
	Abandoned bool // Ref has a tombstone, so nothing was granted
	Uncounted bool // granted without looking, since the store is down: no lease, and no claim has results
}

// Claim asks one counter for Cost in one partition.
type Claim struct {
	Counter   *Counter
	Partition []byte
	Cost      int64 // 0 takes nothing and makes no Hold, but fits only if 1 would
	Limit     int64
	Refill    int64 // an existing bucket takes this rate even from a Take that is not granted
	Behind    bool  // others wait for this partition, so the claim does not fit whatever is left

	Key      Key         // the partition's own key, also when it overflowed
	Overflow bool        // counted in the address's bucket, since the partition is new and there is no room
	Fits     bool        // as judged before any charge
	Held     int64       // by open leases, after any charge
	State    meter.State // at Now, after any charge; the limiter gives it the meter's length
}

// Used is what counts against the claim's limit.
func (c *Claim) Used() int64 {
	if len(c.State) == 0 {
		return c.Held
	}
	return c.State.Used()
}

// Need is what must be left for the claim to fit.
func (c *Claim) Need() int64 { return max(c.Cost, 1) }

// MayDeny reports whether any claim that is not in shadow satisfies is.
func (t *Take) MayDeny(is func(*Counter) bool) bool {
	for i := range t.Claims {
		if c := t.Claims[i].Counter; !c.Shadow && is(c) {
			return true
		}
	}
	return false
}
