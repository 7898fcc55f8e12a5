package limits

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// Lease names what a granted request holds. It cannot be guessed, and works on any Limiter that shares the store.
type Lease struct{ handle store.Handle }

// IsZero reports whether l names nothing.
func (l Lease) IsZero() bool { return l == Lease{} }

// String is the text that [ParseLease] reads.
func (l Lease) String() string { return hex.EncodeToString(l.handle.ID[:]) }

// ParseLease reads a granted lease's String, and reports whether it was one.
func ParseLease(text string) (Lease, bool) {
	var l Lease
	if len(text) != hex.EncodedLen(len(l.handle.ID)) {
		return Lease{}, false
	}
	if _, err := hex.Decode(l.handle.ID[:], []byte(text)); err != nil {
		return Lease{}, false
	}
	return l, !l.IsZero()
}

// Ref is a name for a lease that the asker chooses, for when the grant may get lost on its way back. If a Ref is
// settled before its request is granted, that request fails with [ErrAbandoned], for the next few seconds.
type Ref [16]byte

// Lease names the newest lease that was granted with this Ref.
func (r Ref) Lease() Lease { return Lease{store.Handle{Ref: store.Ref(r)}} }

// Renew restarts a lease's term, and reports whether it was still open. A lease that is not renewed in time frees its
// slots for good. Its reservations stay charged, and can be settled until an hour after that or after the last Renew.
func (l *Limiter) Renew(ctx context.Context, lease Lease) (open bool, err error) {
	renewal, err := l.store.Renew(ctx, lease.handle)
	return renewal == store.Renewed, err
}

// Reservation is what a lease took from a Settled limit.
type Reservation struct {
	Name, Unit string // the limit's
	Amount     int64
}

// Settlement is an ended lease.
type Settlement struct {
	Note    string
	Held    time.Duration
	Charges []Charge
}

// Charge is what a reservation came to.
type Charge struct {
	Reservation
	Final     int64
	Remaining int64
	// Fingerprint is the one in the claim's [Result], unless the claim overflowed.
	Fingerprint uint64
}

// Settle ends a lease: it frees the slots, and replaces each reservation by final's answer. A nil final keeps them.
// The Settlement is nil if the lease is unknown or has been settled, so it is safe to call again after an error.
//
// A refund never reaches a later window than the one that was charged. An overrun is charged in full to the window that
// is open now. final must be quick, and must not call the Limiter.
func (l *Limiter) Settle(ctx context.Context, lease Lease, final func(Reservation) int64) (*Settlement, error) {
	if lease.IsZero() {
		return nil, nil
	}
	settled, err := l.store.Settle(ctx, lease.handle, func(h store.Hold) int64 {
		if final == nil {
			return h.Amount
		}
		return final(reservation(h))
	})
	if settled == nil {
		return nil, err
	}
	settlement := &Settlement{Note: settled.Note, Held: time.Duration(settled.Age) * time.Microsecond}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range settled.Charges {
		if counter := l.counters[c.Counter.ID]; counter != nil {
			counter.observeHold(settlement.Held)
		}
		if c.Counter.Settled {
			settlement.Charges = append(settlement.Charges, Charge{reservation(c.Hold), c.Final, max(c.Limit-c.Used, 0), c.Key.Lo})
		}
	}
	return settlement, nil
}

func reservation(h store.Hold) Reservation {
	return Reservation{Name: h.Counter.Name, Unit: h.Counter.Unit, Amount: h.Amount}
}
