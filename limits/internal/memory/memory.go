// Package memory is the in-process store.
//
// One lock guards it, which makes all-or-nothing admission and leases plain code. Hashing happens outside the lock, and
// sweeps and saves take it for a batch of rows at a time.
package memory

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// Store implements store.Store. It starts no goroutine.
type Store struct {
	secret      store.Secret
	followsWall bool
	onRelease   func(store.CounterID, store.Key)

	mu       sync.Mutex
	clock    func() int64
	ahead    int64 // added to clock: see catchUp
	counters map[store.CounterID]*counter
	leases   leases
	changes  uint64
	spots    []spot    // scratch for Take
	released []release // to announce at unlock
}

type release struct {
	counter store.CounterID
	key     store.Key
}

// New returns an empty store on the system's monotonic clock.
func New() *Store {
	start := time.Now()
	epoch := start.UnixMicro()
	s := NewWithClock(func() int64 { return epoch + time.Since(start).Microseconds() })
	s.followsWall = true
	return s
}

// NewWithClock returns an empty store on a clock that never goes backwards.
func NewWithClock(clock func() int64) *Store {
	return &Store{
		secret:    store.NewSecret(),
		onRelease: func(store.CounterID, store.Key) {},
		clock:     clock,
		counters:  map[store.CounterID]*counter{},
		leases:    newLeases(),
	}
}

// Key implements store.Store.
func (s *Store) Key(partition []byte) store.Key { return s.secret.Key(partition) }

// OnRelease implements store.Store.
func (s *Store) OnRelease(f func(store.CounterID, store.Key)) { s.onRelease = f }

// Reset implements store.Store.
func (s *Store) Reset(_ context.Context, spec *store.Counter, partition []byte) error {
	key := s.Key(partition)
	s.lock()
	defer s.unlock()
	c := s.counter(spec)
	if c.used.Find(key) != nil {
		c.used.Delete(key)
	}
	for _, leases := range []schedule{s.leases.open, s.leases.lapsed} {
		for _, l := range leases {
			for i := range l.holds {
				if h := &l.holds[i]; h.Key == key && h.Counter.ID == spec.ID {
					s.free(h)
					h.Mark = meter.Mark{}
				}
			}
		}
	}
	s.released = append(s.released, release{spec.ID, key})
	s.changes++
	return nil
}

// Stats implements store.Store. Partitions that came to rest count until they are swept.
func (s *Store) Stats(_ context.Context, specs []*store.Counter) (store.Stats, error) {
	s.lock()
	defer s.unlock()
	stats := store.Stats{
		OpenLeases:    int64(len(s.leases.open)),
		ExpiredLeases: s.leases.expired,
		Reports:       s.leases.reports,
		Counters:      make([]store.CounterStats, len(specs)),
	}
	for i, spec := range specs {
		if c := s.counters[spec.ID]; c != nil {
			stats.Counters[i] = store.CounterStats{Partitions: int64(c.partitions()), Held: c.heldInAll}
		}
	}
	return stats, nil
}

// lock takes the lock, and only then reads the clock, so that no interval is credited twice.
func (s *Store) lock() (now int64) {
	s.mu.Lock()
	now = s.clock() + s.ahead
	s.expire(now)
	return now
}

func (s *Store) unlock() {
	if len(s.released) == 0 {
		s.mu.Unlock()
		return
	}
	released := s.released
	s.released = nil
	s.mu.Unlock()
	for _, r := range released {
		s.onRelease(r.counter, r.key)
	}
}

// catchUp moves the store's time forward to t, if it is behind: after a load, or when the wall clock jumped.
func (s *Store) catchUp(now, t int64) { s.ahead += max(t-now, 0) }
