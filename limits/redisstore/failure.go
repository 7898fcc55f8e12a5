package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// FailureMode says what becomes of a request while the server gives no answer. A limit in shadow never makes one fail.
type FailureMode string

// The failure modes. What is counted in process is never added to the server's counts.
const (
	// Auto is Deny for a request that claims from a budget (a limit with a Unit), and Local for any other.
	// But where processes share the store, it frees a slot after the time for which slots were held on average: the
	// news of the request's end may go to another process, which cannot pass it on.
	Auto FailureMode = "auto"
	// Local counts in process, so that N processes admit N times the limit.
	Local FailureMode = "local"
	// Allow grants everything, uncounted.
	Allow FailureMode = "allow"
	// Deny fails with [limits.ErrUnavailable].
	Deny FailureMode = "deny"
)

var _ store.Store = (*Store)(nil)

// Key hashes a partition as the store that decides just now does.
func (s *Store) Key(partition []byte) store.Key {
	if s.link() == nil {
		return s.local.Key(partition)
	}
	return s.view.secret.Load().Key(partition)
}

// Take has the server decide, or else the failure mode.
func (s *Store) Take(ctx context.Context, t *store.Take) error {
	err := s.link().take(ctx, t)
	if !errors.Is(err, errDown) {
		return err
	}
	mode := s.options.OnFailure
	if mode == Allow {
		t.Granted, t.Uncounted, t.Abandoned, t.Lease = true, true, false, store.LeaseID{}
		return nil
	}
	if t.MayDeny(func(c *store.Counter) bool { return mode == Deny || mode == Auto && c.Unit != "" }) {
		return err
	}
	if hold := s.sharedHold.Load(); mode == Auto && hold > 0 && t.MayDeny(isSlots) {
		t.Term = min(t.Term, hold)
	}
	return s.local.Take(ctx, t)
}

func isSlots(c *store.Counter) bool { return c.Meter.Kind == meter.Slots }

// Renew renews a lease where it was granted.
func (s *Store) Renew(ctx context.Context, h store.Handle) (store.Renewal, error) {
	if renewal, err := s.local.Renew(ctx, h); renewal != store.Unknown {
		return renewal, err
	}
	return s.link().renew(h)
}

// Settle settles a lease where it was granted.
func (s *Store) Settle(ctx context.Context, h store.Handle, final func(store.Hold) int64) (*store.Settlement, error) {
	if settlement, err := s.local.Settle(ctx, h, final); settlement != nil {
		return settlement, err
	}
	settlement, err := s.link().settle(h, final)
	if settlement != nil {
		for _, c := range settlement.Charges {
			s.released(c.Counter.ID, c.Key)
		}
	}
	return settlement, err
}

// Reset forgets a partition in process and in the server.
func (s *Store) Reset(ctx context.Context, c *store.Counter, partition []byte) error {
	if err := errors.Join(s.local.Reset(ctx, c, partition), s.link().reset(c, partition)); err != nil {
		return err
	}
	s.released(c.ID, s.Key(partition))
	return nil
}

// Stats describes the server's counts, and the leases of both the server and the process.
func (s *Store) Stats(ctx context.Context, counters []*store.Counter) (store.Stats, error) {
	stats, err := s.link().stats(counters)
	if err != nil {
		return store.Stats{}, err
	}
	local, err := s.local.Stats(ctx, counters)
	stats.OpenLeases += local.OpenLeases
	stats.ExpiredLeases = s.view.lapsed.Load() + local.ExpiredLeases
	stats.Reports += local.Reports
	for i, c := range local.Counters {
		stats.Counters[i].Held += c.Held
	}
	return stats, err
}

func (s *Store) sweepLocal(ctx context.Context) {
	for sleep(ctx, time.Second) {
		s.local.Sweep()
	}
}
