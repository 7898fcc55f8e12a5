// Package redisstore keeps a [limits.Limiter]'s counts and leases in Redis 7 or Valkey, so that any number of processes
// enforce one exact limit. The server may stand alone, be watched by Sentinel, or be part of a Cluster.
//
// Each decision is one round trip to a Lua script, on the server's clock, and decisions that are made at the same time
// share a trip. All of a prefix's data is in two keys of one hash slot. The script declares both, so a Cluster runs it
// where both are or not at all, also while the slot moves.
//
// While the server gives no answer, a [FailureMode] decides, and the Store keeps trying to connect.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/memory"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// Options configure a [Store]. Only URL is required.
type Options struct {
	// URL is redis://[USER:PASSWORD@]HOST[:PORT][/DB], the same with rediss:// for TLS, or unix:///PATH.
	// A Cluster is recognised by itself. These parameters may follow:
	//
	//	addr                 a further Cluster node or Sentinel, as HOST:PORT; it may be repeated
	//	master_set           the name under which the addresses, which are then Sentinels, know the server
	//	sentinel_username    the Sentinels' user, if they ask for one
	//	sentinel_password    its password, if that is not the server's
	//	ca_file              the authorities to trust instead of the system's, in PEM
	//	cert_file, key_file  a client certificate, in PEM
	//	server_name          the name that certificates must have instead of HOST; if empty, each server's own address
	//	db                   the database, for unix://
	URL string
	// Password, if not empty, replaces the URL's.
	Password string
	// Prefix begins every key. Stores with the same prefix share their counts. It is "sluice" if empty.
	Prefix string
	// OnFailure is [Auto] if empty.
	OnFailure FailureMode
	// Logger is told when the server is lost and found. It is [slog.Default] if nil.
	Logger *slog.Logger
}

// Status is what a [Store] last learnt of its server. What it could not learn gives no cause for a warning.
type Status struct {
	// Up says that decisions are made by the server, and not by the failure mode.
	Up bool
	// MayEvict says that the server has a memory limit at which it deletes keys, and so all counts.
	MayEvict bool
	// Persistent says that the server writes an append-only file, and so keeps the counts through a restart.
	Persistent bool
}

// Store is for [limits.Options]. Its methods other than Status and Close are for the Limiter alone to call.
type Store struct {
	options Options
	names   names
	tuning  tuning
	view    view
	local   *memory.Store // counts while there is no link

	current            atomic.Pointer[link]
	mayEvict, volatile atomic.Bool
	onRelease          atomic.Pointer[func(store.CounterID, store.Key)]

	visitor    int64        // this process's number
	sharedAt   time.Time    // when another's was last seen
	sharedHold atomic.Int64 // for how long slots are held on average, or zero if this process is alone

	stop    context.CancelFunc
	running sync.WaitGroup
}

// tuning is what only tests change.
type tuning struct {
	clock     func() int64 // negative for the server's own
	deadTicks int32
	upkeep    time.Duration
}

var standardTuning = tuning{clock: func() int64 { return -1 }, deadTicks: deadTicks, upkeep: upkeepInterval}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,100}$`)

// Open fails only for bad options, and its errors never show the URL. It waits up to three seconds for its first attempt
// to connect, so that with a healthy server the first request is counted there.
func Open(options Options) (*Store, error) { return open(options, standardTuning) }

func open(options Options, tuning tuning) (*Store, error) {
	options.Prefix, options.OnFailure = cmp.Or(options.Prefix, "sluice"), cmp.Or(options.OnFailure, Auto)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if !validPrefix.MatchString(options.Prefix) {
		return nil, errors.New("the Redis prefix must be 1 to 100 letters, digits or any of _ . : / -")
	}
	if mode := options.OnFailure; mode != Auto && mode != Local && mode != Allow && mode != Deny {
		return nil, fmt.Errorf("the failure mode must be auto, local, allow or deny, not %q", mode)
	}
	if _, err := clientOptions(options.URL, options.Password); err != nil {
		return nil, err
	}

	s := &Store{options: options, names: namesFor(options.Prefix), tuning: tuning, local: memory.New(), visitor: 1 + rand.Int64N(never-1)}
	secret := store.NewSecret() // the first process to reach an empty server gives its own to all
	s.view.secret.Store(&secret)
	s.local.OnRelease(s.released)

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	tried := make(chan struct{})
	s.running.Go(func() { s.stayConnected(ctx, sync.OnceFunc(func() { close(tried) })) })
	s.running.Go(func() { s.sweepLocal(ctx) })
	select {
	case <-tried:
	case <-time.After(3 * time.Second):
	}
	return s, nil
}

// Close disconnects. The counts stay in the server, and later requests get the failure mode.
func (s *Store) Close() {
	s.stop()
	s.running.Wait()
}

// Status asks nothing of the server.
func (s *Store) Status() Status {
	return Status{Up: s.link() != nil, MayEvict: s.mayEvict.Load(), Persistent: !s.volatile.Load()}
}

// link is nil while the server is down. A nil link answers errDown.
func (s *Store) link() *link {
	if l := s.current.Load(); l != nil && l.ctx.Err() == nil {
		return l
	}
	return nil
}
