package conformance

import (
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

const (
	second = int64(1_000_000)
	minute = 60 * second
	hour   = 60 * minute
	term   = 10 * second
)

// epoch is a Wednesday, and not on a whole second.
var epoch = time.Date(2031, time.January, 15, 10, 0, 0, 123_456_000, time.UTC).UnixMicro()

// The meters, which all give back 10 of a limit of 10 within a minute, except the month and the slots.
var (
	fixed   = meter.Meter{Kind: meter.Fixed, Span: minute}
	month   = meter.Meter{Kind: meter.Month, Zone: time.UTC}
	sliding = meter.Meter{Kind: meter.Sliding, Span: 20 * second, Segments: 3}
	smooth  = meter.Meter{Kind: meter.Smooth, Span: minute}
	stepped = meter.Meter{Kind: meter.Stepped, Span: minute}
	slots   = meter.Meter{Kind: meter.Slots}

	timed = []meter.Meter{fixed, month, sliding, smooth, stepped}
	all   = append([]meter.Meter{slots}, timed...)
)

// rig is a store, its clock, and verbs that fail the test on a surprise.
type rig struct {
	*testing.T
	store    store.Store
	now      atomic.Int64
	names    atomic.Uint64
	released sync.Map // of release
}

type release struct {
	counter store.CounterID
	key     store.Key
}

func newRig(t *testing.T, factory Factory) *rig {
	r := &rig{T: t}
	r.now.Store(epoch)
	r.store = factory(t, r.now.Load)
	r.store.OnRelease(func(c store.CounterID, k store.Key) { r.released.Store(release{c, k}, true) })
	return r
}

func (r *rig) pass(microseconds int64) { r.now.Add(microseconds) }

func (r *rig) counter(m meter.Meter) *store.Counter {
	id := r.names.Add(1)
	return &store.Counter{ID: store.CounterID(id), Name: fmt.Sprint("kind ", m.Kind, " #", id), Meter: m, MaxPartitions: 1000}
}

func (r *rig) budget(m meter.Meter) *store.Counter {
	c := r.counter(m)
	c.Settled, c.Unit = true, "tokens"
	return c
}

// claim has a refill of one limit in each period.
func claim(c *store.Counter, partition string, cost, limit int64) store.Claim {
	made := store.Claim{Counter: c, Partition: []byte(partition), Cost: cost, Limit: limit}
	if c.Meter.IsBucket() {
		made.Refill = max(limit, 1)
	}
	return made
}

// request asks for a lease if a claim needs one, as the limiter does.
func (r *rig) request(claims ...store.Claim) *store.Take {
	t := &store.Take{Address: []byte("address")}
	for _, c := range claims {
		c.State = make(meter.State, c.Counter.Meter.Words())
		for i := range c.State {
			c.State[i] = -1 // a reused Take has old answers in it
		}
		if t.Claims = append(t.Claims, c); c.Counter.Leased() && c.Cost > 0 {
			r.withLease(t)
		}
	}
	return t
}

func (r *rig) withLease(t *store.Take) *store.Take {
	binary.BigEndian.PutUint64(t.Lease[:], r.names.Add(1))
	t.Term = term
	return t
}

func (r *rig) send(t *store.Take) *store.Take {
	r.Helper()
	r.must(r.store.Take(r.Context(), t))
	equal(r, "Now", t.Now, r.now.Load())
	equal(r, "Uncounted", t.Uncounted, false)
	return t
}

func (r *rig) expect(granted bool, t *store.Take) *store.Take {
	r.Helper()
	if r.send(t).Granted != granted {
		r.Fatalf("Granted is %v for %s", t.Granted, describe(t))
	}
	return t
}

func (r *rig) granted(claims ...store.Claim) *store.Take {
	r.Helper()
	return r.expect(true, r.request(claims...))
}

func (r *rig) denied(claims ...store.Claim) *store.Take {
	r.Helper()
	return r.expect(false, r.request(claims...))
}

func (r *rig) peek(c store.Claim) *store.Claim {
	r.Helper()
	t := r.request(c)
	t.Peek, t.Lease = true, store.LeaseID{}
	return &r.send(t).Claims[0]
}

func (r *rig) used(c *store.Counter, partition string, want int64) {
	r.Helper()
	equal(r, "used of "+c.Name, r.peek(claim(c, partition, 0, 1)).Used(), want)
}

// held looks at the partition "a".
func (r *rig) held(c *store.Counter, want int64) {
	r.Helper()
	equal(r, "held of "+c.Name, r.peek(claim(c, "a", 0, 1)).Held, want)
}

func (r *rig) settleBy(h store.Handle, final int64) *store.Settlement {
	r.Helper()
	settlement, err := r.store.Settle(r.Context(), h, func(store.Hold) int64 { return final })
	r.must(err)
	return settlement
}

func (r *rig) settle(t *store.Take, final int64) *store.Settlement {
	r.Helper()
	settlement := r.settleBy(store.Handle{ID: t.Lease}, final)
	if settlement == nil {
		r.Fatalf("no lease for %s", describe(t))
	}
	return settlement
}

func (r *rig) renew(t *store.Take, want store.Renewal) {
	r.Helper()
	renewal, err := r.store.Renew(r.Context(), store.Handle{ID: t.Lease})
	r.must(err)
	equal(r, "the renewal", renewal, want)
}

func (r *rig) reset(c *store.Counter, partition string) {
	r.Helper()
	r.must(r.store.Reset(r.Context(), c, []byte(partition)))
}

func (r *rig) stats(counters ...*store.Counter) store.Stats {
	r.Helper()
	stats, err := r.store.Stats(r.Context(), counters)
	r.must(err)
	return stats
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// describe has all of an answer but the Keys, which depend on the store's secret.
func describe(t *store.Take) string {
	text := fmt.Sprintf("take at %d: peek %v, granted %v, abandoned %v, lease %x", t.Now-epoch, t.Peek, t.Granted, t.Abandoned, t.Lease[:8])
	for _, c := range t.Claims {
		text += fmt.Sprintf("\n\t%s %q cost %d of %d, refill %d: fits %v, overflow %v, held %d, state %v",
			c.Counter.Name, c.Partition, c.Cost, c.Limit, c.Refill, c.Fits, c.Overflow, c.Held, c.State)
	}
	return text
}
