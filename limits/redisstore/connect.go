package redisstore

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"
)

const (
	reconnectDelay = 250 * time.Millisecond
	// upkeepInterval is how often the script runs unprompted. That shows whether the server is there, ends what time
	// has ended, and keeps the keys from expiring.
	upkeepInterval = 500 * time.Millisecond
	// upkeepsPerDescription is how rarely the server's settings are read again.
	upkeepsPerDescription = 20
	// aloneAfter is how long without another process's visit this one takes itself for the only one.
	aloneAfter = 5 * time.Second
)

// stayConnected makes one link after another until ctx ends. It calls tried whenever an attempt has an outcome.
func (s *Store) stayConnected(ctx context.Context, tried func()) {
	var (
		nodes  []string // of the Cluster, since the one in the URL may be gone
		logged time.Time
	)
	for {
		options, err := clientOptions(s.options.URL, s.options.Password)
		var l *link
		if err == nil {
			l, err = s.connect(ctx, options, nodes)
		}
		if err == nil {
			s.current.Store(l)
			s.options.Logger.Info("Redis is up", "mode", l.client.Mode(), "prefix", s.options.Prefix)
			tried()
			err, logged = s.keepUp(l), time.Time{}
			if l.client.Mode() == valkey.ClientModeCluster {
				nodes = slices.Collect(maps.Keys(l.client.Nodes()))
			}
		}
		if ctx.Err() == nil && time.Since(logged) > time.Minute {
			s.options.Logger.Warn("Redis is down", "cause", withoutPasswords(err, options), "on_failure", s.options.OnFailure)
			logged = time.Now()
		}
		tried()
		if l != nil && ctx.Err() == nil && time.Since(l.began) > time.Second {
			continue // a link that has worked for a while may only have lost its connection
		}
		if !sleep(ctx, reconnectDelay) {
			return
		}
	}
}

// connect returns a link on which the script has run, and written.
func (s *Store) connect(ctx context.Context, options valkey.ClientOption, nodes []string) (*link, error) {
	options.InitAddress = append(options.InitAddress, nodes...)
	client, err := valkey.NewClient(options)
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	l := newLink(ctx, client, s.names, &s.view, s.tuning)
	if err := s.describeServer(l); err != nil {
		l.end(err)
		return nil, context.Cause(l.ctx)
	}
	s.running.Go(func() { s.listen(l) })
	return l, nil
}

// keepUp returns why the link ended.
func (s *Store) keepUp(l *link) error {
	for round := 1; sleep(l.ctx, s.tuning.upkeep); round++ {
		err := s.visit(l)
		if err == nil && round%upkeepsPerDescription == 0 {
			err = s.describeServer(l)
		}
		if err != nil {
			l.end(err)
		}
	}
	return context.Cause(l.ctx)
}

// visit runs the script until no timer is due, and learns whether other processes use the store.
func (s *Store) visit(l *link) error {
	for timersDue := true; timersDue; {
		a, err := l.ask(l.ctx, opVisit, func(r *request) { r.number(s.visitor) })
		if err != nil {
			return err
		}
		timersDue = a.bool()
		previous, meanHold := a.number(), a.number()
		if previous != 0 && previous != s.visitor {
			s.sharedAt = time.Now()
		}
		if time.Since(s.sharedAt) > aloneAfter {
			meanHold = 0
		}
		s.sharedHold.Store(meanHold)
	}
	return nil
}

func (s *Store) describeServer(l *link) error {
	a, err := l.ask(l.ctx, opDescribeServer, func(*request) {})
	if err != nil {
		return err
	}
	says := func(line string) bool { return strings.Contains(a.rest, "\n"+line) }
	s.mayEvict.Store(says("maxmemory:") && !says("maxmemory:0\r") && !says("maxmemory_policy:noeviction"))
	s.volatile.Store(says("aof_enabled:0"))
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
