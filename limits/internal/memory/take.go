package memory

import (
	"context"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// spot is where a claim is counted.
type spot struct {
	counter *counter
	key     store.Key
	row     meter.State // nil while the partition has none
}

// Take implements store.Store.
func (s *Store) Take(_ context.Context, t *store.Take) error {
	for i := range t.Claims {
		t.Claims[i].Key = s.secret.Key(t.Claims[i].Partition)
	}
	t.Now = s.lock()
	defer s.unlock()

	t.Abandoned = t.Ref != store.Ref{} && s.leases.tombstones.has(t.Ref, t.Now)
	t.Granted, t.Uncounted = !t.Abandoned, false
	s.spots = s.spots[:0]
	for i := range t.Claims {
		claim := &t.Claims[i]
		s.spots = append(s.spots, s.judge(t, claim))
		t.Granted = t.Granted && (claim.Fits || claim.Counter.Shadow)
	}
	if !t.Granted || t.Peek {
		return nil
	}

	var granted *lease
	if t.Lease != (store.LeaseID{}) {
		var err error
		if granted, err = s.grant(t); err != nil {
			return err
		}
	}
	for i := range t.Claims {
		if claim := &t.Claims[i]; claim.Fits && claim.Cost > 0 {
			s.spots[i].charge(claim, t.Now, granted)
		}
	}
	s.changes++
	return nil
}

// judge finds where a claim is counted, and whether it fits there.
func (s *Store) judge(t *store.Take, claim *store.Claim) spot {
	c := s.counter(claim.Counter)
	c.spec = claim.Counter
	at := spot{c, claim.Key, c.used.Find(claim.Key)}
	known := at.row != nil || !c.hasState() && c.heldBy(at.key) > 0
	claim.Overflow = !known && !c.makeRoom(t.Now, claim.Counter.MaxPartitions)
	if claim.Overflow {
		at.key = s.secret.Bucket(t.Address)
		at.row = c.overflow.Find(at.key)
	}
	if at.row == nil {
		clear(claim.State)
	} else {
		c.spec.Meter.Advance(at.row, t.Now)
		if !t.Peek && c.spec.Meter.SetRefill(at.row, claim.Refill) {
			s.changes++
		}
		copy(claim.State, at.row)
		c.spec.Meter.SetRefill(claim.State, claim.Refill) // so that a peek has the wait that a take would
	}
	claim.Held = c.heldBy(at.key)
	claim.Fits = !claim.Behind && claim.Used()+claim.Need() <= claim.Limit
	return at
}

func (at *spot) charge(claim *store.Claim, now int64, granted *lease) {
	var mark meter.Mark
	if c := at.counter; c.hasState() {
		if at.row == nil {
			at.row = c.states(at.key).Ensure(at.key)
		}
		c.spec.Meter.Charge(at.row, now, claim.Cost, claim.Refill)
		mark = c.spec.Meter.Mark(at.row, claim.Cost)
		copy(claim.State, at.row)
	}
	if granted != nil && claim.Counter.Leased() {
		granted.holds = append(granted.holds, hold{
			Hold: store.Hold{Counter: claim.Counter, Key: at.key, Amount: claim.Cost, Limit: claim.Limit, Refill: claim.Refill, Mark: mark},
			open: true,
		})
		at.counter.hold(at.key, claim.Cost)
		claim.Held += claim.Cost
	}
}
