package redisstore

import (
	"sync"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// OnRelease names the function that hears of partitions that gained room, through this process or another.
func (s *Store) OnRelease(f func(store.CounterID, store.Key)) { s.onRelease.Store(&f) }

func (s *Store) released(id store.CounterID, key store.Key) {
	if f := s.onRelease.Load(); f != nil {
		(*f)(id, key)
	}
}

// listen passes on what the script publishes, until the link ends. Losing the subscription is no failure of the store:
// waiters also poll, and in a Cluster it may be another shard's node that has gone.
func (s *Store) listen(l *link) {
	// The connection's reader must never wait for OnRelease's function, which may be waiting for an answer.
	messages := make(chan string, 1024)
	defer close(messages)
	s.running.Go(func() {
		for message := range messages {
			for partitions := (unpacker{rest: message}); partitions.more(); {
				s.released(partitions.partition())
			}
		}
	})

	warn := sync.OnceFunc(func() {
		s.options.Logger.Warn("Redis refuses the subscription, so waiters learn late of room that other replicas free",
			"channel", s.names.channel)
	})
	for again := true; again; again = sleep(l.ctx, reconnectDelay) {
		err := l.client.Receive(l.ctx, l.client.B().Subscribe().Channel(s.names.channel).Build(), func(m valkey.PubSubMessage) {
			select {
			case messages <- m.Message:
			default:
			}
		})
		if _, refused := valkey.IsValkeyErr(err); refused {
			warn()
		}
	}
}
