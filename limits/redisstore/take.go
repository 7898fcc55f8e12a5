package redisstore

import (
	"context"
	"fmt"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

var errTooManyLeases = fmt.Errorf("%w: %d leases are open", store.ErrUnavailable, store.MaxLeases)

func (l *link) take(ctx context.Context, t *store.Take) error {
	a, err := l.ask(ctx, opTake, func(r *request) { writeTake(r, t) })
	if err != nil {
		return err
	}
	outcome := a.byte()
	switch outcome {
	case outcomeNoRoom:
		return errTooManyLeases
	case outcomeNoLease:
		t.Lease = store.LeaseID{}
	}
	t.Now, t.Uncounted = a.now, false
	t.Granted, t.Abandoned = outcome == outcomeOK || outcome == outcomeNoLease, outcome == outcomeAbandoned
	for i := range t.Claims {
		c := &t.Claims[i]
		c.Overflow, c.Fits, c.Held = a.bool(), a.bool(), a.number()
		words := unpacker{rest: a.text()} // without the zeros at the end
		for w := range c.State {
			c.State[w] = words.number()
		}
	}
	return nil
}

func writeTake(r *request, t *store.Take) {
	withLease := t.Lease != store.LeaseID{}
	r.bool(t.Peek)
	r.bool(withLease)
	r.uint16(uint16(r.secret.Bucket(t.Address).Lo))
	r.length(len(t.Claims))
	for i := range t.Claims {
		c := &t.Claims[i]
		c.Key = r.secret.Key(c.Partition)
		r.partition(c.Counter.ID, c.Key)
		r.meter(&c.Counter.Meter)
		r.bool(c.Counter.Leased())
		r.bool(c.Counter.Shadow)
		r.bool(c.Behind)
		r.number(int64(c.Counter.MaxPartitions))
		r.number(c.Cost)
		r.number(c.Limit)
		r.number(c.Refill)
	}
	if withLease {
		r.lease = t.Lease
		r.bytes(t.Lease[:])
		r.bytes(t.Ref[:])
		r.number(t.Term)
		describeLease(r, t)
	}
}

func (l *link) reset(c *store.Counter, partition []byte) error {
	_, err := l.ask(context.Background(), opReset, func(r *request) { r.partition(c.ID, r.secret.Key(partition)) })
	return err
}

// stats first gives the script a few runs to count out what time has ended.
func (l *link) stats(counters []*store.Counter) (store.Stats, error) {
	const maxRuns = 20
	for runs := 1; ; runs++ {
		a, err := l.ask(context.Background(), opStats, func(r *request) {
			for _, c := range counters {
				r.uint64(uint64(c.ID))
			}
		})
		if err != nil {
			return store.Stats{}, err
		}
		if timersDue := a.bool(); timersDue && runs < maxRuns {
			continue
		}
		stats := store.Stats{OpenLeases: a.number(), Reports: a.number(), Counters: make([]store.CounterStats, len(counters))}
		for i := range counters {
			stats.Counters[i] = store.CounterStats{Partitions: a.number(), Held: a.number()}
		}
		return stats, nil
	}
}
