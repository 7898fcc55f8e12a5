// Package store is the contract between the limiter and the place where counts live. A store decides whether claims
// fit and keeps the leases; queues and waits are the limiter's business. Times are in microseconds, on the store's
// own clock, which never goes backwards.
package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
)

// ErrUnavailable is wrapped by every error that says a store cannot decide just now.
var ErrUnavailable = errors.New("the limit store is unavailable")

// Store keeps counts and leases. It is safe for concurrent use.
type Store interface {
	// Key hashes a partition with the store's secret.
	Key(partition []byte) Key

	// Take charges all of t's claims or none, atomically, and fills in the results.
	Take(ctx context.Context, t *Take) error

	// Renew restarts an open lease's term. A lapsed lease stays lapsed, and its SettleWithin starts again.
	Renew(ctx context.Context, h Handle) (Renewal, error)

	// Settle ends a lease, once. It frees what the lease holds, and for each settled counter refunds or charges the
	// difference to final(hold). The Settlement is nil if there is no such lease; a Handle with only a Ref then leaves
	// a tombstone. final must be quick, and must not call the store.
	Settle(ctx context.Context, h Handle, final func(Hold) int64) (*Settlement, error)

	// Reset forgets what a partition has used, and what open leases hold of it. Earlier leases refund it nothing.
	Reset(ctx context.Context, c *Counter, partition []byte) error

	// Stats describes the store as a whole, with one entry in Stats.Counters for each of counters.
	Stats(ctx context.Context, counters []*Counter) (Stats, error)

	// OnRelease names the function to call, without a lock held, when a partition may have gained room other than by
	// its meter's time passing. It is called once, before any other method. A call may be missed: waiters also poll.
	OnRelease(func(CounterID, Key))
}

// CounterID is a hash of a limit's name, unit and meter. Counts belong to it, so they survive any other change.
type CounterID uint64

// NewCounterID is stored, so what goes into it cannot change.
func NewCounterID(name, unit string, m meter.Meter) CounterID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d %d %q", name, unit, m.Kind, m.Span, m.Segments, m.Zone.String()))
	return CounterID(binary.BigEndian.Uint64(sum[:]))
}

// Counter is the part of a limit that a store needs. It is immutable; a redefined limit is a new value with the same ID.
type Counter struct {
	ID            CounterID
	Name          string
	Unit          string // empty for requests; a counter with a unit is a budget
	Meter         meter.Meter
	MaxPartitions int
	Settled       bool // a charge is a reservation, which Settle corrects
	Shadow        bool // a claim that does not fit is not charged, and stops nothing
}

// Leased reports whether a claim on the counter becomes a Hold.
func (c *Counter) Leased() bool { return c.Settled || c.Meter.Kind == meter.Slots }

// Stats is a store's gauges and totals.
type Stats struct {
	OpenLeases    int64
	ExpiredLeases int64 // leases that this process saw lapse, since it started
	Reports       int64 // changes whenever any user of the store renews or settles a lease
	Counters      []CounterStats
}

// CounterStats is how much of one counter is in use.
type CounterStats struct {
	Partitions int64 // without the overflow buckets
	Held       int64 // by open leases, over all partitions
}
