package store

import "github.com/sluice-limiter/sluice/limits/internal/meter"

const (
	// MaxLeases bounds a store's lease records. At the bound the lapsed lease that ends first makes room. With none,
	// Take fails with ErrUnavailable, or goes without its lease (zeroing Take.Lease) if only shadows need one.
	MaxLeases = 250_000

	// SettleWithin is how long a lease with a settled Hold can still be settled after it lapsed. Others are forgotten.
	SettleWithin = 3600 * 1_000_000

	// TombstoneLife is how long a Ref that was settled before it had a lease turns that lease down.
	TombstoneLife = 5 * 1_000_000
)

// LeaseID is a lease's random name.
type LeaseID [16]byte

// Ref is a name that both ends of a request can work out, for the time when the LeaseID got lost on the way.
type Ref [16]byte

// Handle finds a lease by its ID or, if that is zero, by its Ref.
type Handle struct {
	ID  LeaseID
	Ref Ref
}

// Hold is what a lease took from one counter. While the lease is open, Amount is part of the partition's Claim.Held.
type Hold struct {
	Counter *Counter
	Key     Key // an overflow bucket's, if the claim overflowed
	Amount  int64
	Limit   int64
	Refill  int64
	Mark    meter.Mark
}

// Renewal says what Renew found.
type Renewal uint8

// What Renew can find.
const (
	Unknown Renewal = iota
	Renewed
	Lapsed
)

// Settlement is an ended lease.
type Settlement struct {
	Note    string
	Age     int64 // since the grant
	Charges []Charge
}

// Charge is how one Hold ended. For slots, Final and Used are zero.
type Charge struct {
	Hold
	Final int64 // within [0, meter.MaxCount]; an overrun is charged even to a counter that has no room for the partition
	Used  int64 // by the partition, afterwards
}
