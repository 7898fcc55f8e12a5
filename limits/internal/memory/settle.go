package memory

import (
	"container/heap"
	"context"
	"fmt"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

var errLeasesFull = fmt.Errorf("%w: %d leases are open", store.ErrUnavailable, store.MaxLeases)

// grant records t's lease, still without holds. It returns nil if t goes without one.
func (s *Store) grant(t *store.Take) (*lease, error) {
	if len(s.leases.byID) >= store.MaxLeases {
		switch {
		case len(s.leases.lapsed) > 0:
			s.leases.remove(s.leases.lapsed[0])
		case t.MayDeny((*store.Counter).Leased):
			return nil, errLeasesFull
		default:
			t.Lease = store.LeaseID{}
			return nil, nil
		}
	}
	l := &lease{id: t.Lease, ref: t.Ref, note: t.Note, granted: t.Now, term: t.Term, end: t.Now + t.Term}
	s.leases.add(l)
	return l, nil
}

// expire ends a batch of the leases that are due.
func (s *Store) expire(now int64) {
	ls := &s.leases
	for n := 0; ls.due(now) && n < batchRows; n++ {
		s.changes++
		if !ls.open.due(now) {
			ls.remove(ls.lapsed[0])
			continue
		}
		l := ls.open[0]
		ls.expired++
		for i := range l.holds {
			s.free(&l.holds[i])
		}
		if !l.settles() {
			ls.remove(l)
			continue
		}
		heap.Pop(&ls.open)
		l.lapsed, l.end = true, l.end+store.SettleWithin
		heap.Push(&ls.lapsed, l)
	}
}

// free makes a hold no longer part of what is held.
func (s *Store) free(h *hold) {
	if h.open {
		h.open = false
		s.counter(h.Counter).hold(h.Key, -h.Amount)
	}
	s.released = append(s.released, release{h.Counter.ID, h.Key})
}

// Renew implements store.Store.
func (s *Store) Renew(_ context.Context, h store.Handle) (store.Renewal, error) {
	now := s.lock()
	defer s.unlock()
	l := s.leases.find(h)
	if l == nil {
		return store.Unknown, nil
	}
	s.leases.reports++
	s.changes++
	renewal := store.Renewed
	if l.end = now + l.term; l.lapsed {
		l.end, renewal = now+store.SettleWithin, store.Lapsed
	}
	heap.Fix(s.leases.schedule(l), l.index)
	return renewal, nil
}

// Settle implements store.Store.
func (s *Store) Settle(_ context.Context, h store.Handle, final func(store.Hold) int64) (*store.Settlement, error) {
	now := s.lock()
	defer s.unlock()
	l := s.leases.find(h)
	if l == nil {
		if h.ID == (store.LeaseID{}) {
			s.leases.tombstones.add(h.Ref, now)
		}
		return nil, nil
	}
	s.leases.remove(l)
	s.leases.reports++
	s.changes++
	settlement := &store.Settlement{Note: l.note, Age: now - l.granted, Charges: make([]store.Charge, len(l.holds))}
	for i := range l.holds {
		s.free(&l.holds[i])
		charge := &settlement.Charges[i]
		if charge.Hold = l.holds[i].Hold; charge.Counter.Settled {
			charge.Final = min(max(final(charge.Hold), 0), meter.MaxCount)
			charge.Used = s.counter(charge.Counter).correct(charge, now)
		}
	}
	return settlement, nil
}

// correct turns a reservation into the final charge, and returns what the partition has used then.
func (c *counter) correct(charge *store.Charge, now int64) int64 {
	m, states := &c.spec.Meter, c.states(charge.Key)
	row := meter.State(states.Ensure(charge.Key))
	m.Advance(row, now)
	if overrun := charge.Final - charge.Amount; overrun > 0 {
		m.Charge(row, now, overrun, charge.Refill)
	} else {
		m.Refund(row, -overrun, charge.Mark)
	}
	used := row.Used()
	if used == 0 {
		states.Delete(charge.Key)
	}
	return used
}
