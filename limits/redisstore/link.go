package redisstore

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

const (
	// A batch shares the cost of the system calls and of starting the script. It is whatever has queued up meanwhile,
	// so a lone request never waits for company. With two senders, one batch travels while Redis runs the other.
	senders   = 2
	maxBatch  = 128
	queueSize = 4096

	// Silence is counted in ticks that this process saw, so that its own stalls are not held against Redis.
	tick         = 50 * time.Millisecond
	suspectTicks = 3
	deadTicks    = 10

	// resendDelay is the pause before a batch that a Cluster turned away in mid-migration is sent again.
	resendDelay = 5 * time.Millisecond
)

var (
	errSilent      = errors.New("no answer in time")
	errStrangeData = errors.New("the script's answer has the wrong form")
)

// view is what this process last heard of the store. It outlives links.
type view struct {
	secret atomic.Pointer[store.Secret]
	time   atomic.Int64
	offset atomic.Int64 // the store's time less this process's uptime
	lapsed atomic.Int64
}

var started = time.Now()

func uptime() int64 { return time.Since(started).Microseconds() }

// link is the life of one client. Any failure ends it, with all that it carries; the next one finds the server anew.
type link struct {
	ctx context.Context // done when the link has ended
	end context.CancelCauseFunc

	client valkey.Client
	names  names
	view   *view
	tuning tuning
	began  time.Time

	queue       chan *request
	outstanding atomic.Int32 // batches
	silence     atomic.Int32 // ticks since an answer, while one is outstanding
}

func newLink(ctx context.Context, client valkey.Client, names names, view *view, tuning tuning) *link {
	l := &link{client: client, names: names, view: view, tuning: tuning, began: time.Now(), queue: make(chan *request, queueSize)}
	l.ctx, l.end = context.WithCancelCause(ctx)
	for range senders {
		go l.send()
	}
	go l.watch()
	return l
}

// watch ends the link when Redis has been silent for too long, and then closes the client.
func (l *link) watch() {
	defer l.client.Close()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
			if l.outstanding.Load() == 0 {
				l.silence.Store(0)
			} else if l.silence.Add(1) > l.tuning.deadTicks {
				l.end(errSilent)
			}
		}
	}
}

// send carries batches until the link ends.
func (l *link) send() {
	batch := make([]*request, 0, maxBatch)
	for {
		select {
		case <-l.ctx.Done():
			return
		case first := <-l.queue:
			runtime.Gosched() // let callers that are ready to run join in
			batch = l.gather(append(batch[:0], first))
		}
		l.outstanding.Add(1)
		err := l.deliver(batch)
		l.outstanding.Add(-1)
		if err != nil {
			l.end(err)
			return
		}
	}
}

func (l *link) gather(batch []*request) []*request {
	for len(batch) < maxBatch {
		select {
		case r := <-l.queue:
			batch = append(batch, r)
		default:
			return batch
		}
	}
	return batch
}

// deliver answers every request of a batch. It sends again only what Redis says that it did not run.
func (l *link) deliver(batch []*request) error {
	for {
		secret := l.view.secret.Load()
		if batch = l.sift(batch, secret); len(batch) == 0 {
			return nil
		}
		now, answers, err := l.run(batch, secret)
		if refusal, ok := valkey.IsValkeyErr(err); ok && refusal.IsTryAgain() {
			time.Sleep(resendDelay)
			continue
		}
		if err != nil {
			return err
		}
		if len(answers) == len(batch) {
			l.silence.Store(0)
			for i, r := range batch {
				r.answer, r.now = answers[i], now
				l.hand(r)
			}
			return nil
		}
	}
}

// sift drops the requests whose callers have left, and hands back those that were written for another secret.
func (l *link) sift(batch []*request, secret *store.Secret) []*request {
	kept := batch[:0]
	for _, r := range batch {
		if r.ended.Load() || *r.secret != *secret {
			l.hand(r)
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

// hand returns a request to its caller. If that has left, nobody would ever settle the lease that it may have got.
func (l *link) hand(r *request) {
	if r.ended.CompareAndSwap(false, true) {
		r.done <- struct{}{}
	} else if r.answer != "" && r.lease != (store.LeaseID{}) {
		go func() {
			_, _ = l.settle(store.Handle{ID: r.lease}, func(store.Hold) int64 { return 0 }) // or else it lapses
		}()
	}
}

// run calls the script once. There are no answers if it turned the batch away.
func (l *link) run(batch []*request, secret *store.Secret) (now int64, answers []string, err error) {
	header := packer{make([]byte, 0, 32)}
	header.bytes(secret[:])
	header.number(uptime() + l.view.offset.Load() + int64(l.tuning.deadTicks)*tick.Microseconds())
	header.number(l.tuning.clock())
	arguments := append(make([]string, 0, 2+len(batch)), l.names.channel, valkey.BinaryString(header.data))
	for _, r := range batch {
		arguments = append(arguments, valkey.BinaryString(r.data))
	}

	replies, err := script.Exec(l.ctx, l.client, l.names.keys, arguments).AsStrSlice()
	if err != nil {
		return 0, nil, err
	}
	if len(replies) == 0 {
		return 0, nil, errStrangeData
	}

	reply := unpacker{rest: replies[0]}
	if known := reply.next(len(secret)); !reply.short && known != string(secret[:]) {
		l.view.secret.Store((*store.Secret)([]byte(known)))
	}
	now = reply.number()
	l.view.time.Store(now)
	l.view.offset.Store(now - uptime())
	l.view.lapsed.Add(reply.number())
	return now, replies[1:], nil
}
