package redisstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// errDown says that Redis gave no answer. The cause goes to the log, once, and not to each caller.
var errDown = fmt.Errorf("%w: no answer from Redis", store.ErrUnavailable)

const (
	// never is later than any time in the store.
	never = 1 << 53

	// maxRewrites bounds how often a request is written again for a new secret or calendar window.
	maxRewrites = 16
)

// request is one operation on its way to the script and back.
type request struct {
	packer
	secret *store.Secret // that hashed its keys
	seen   int64         // the store's time when it was written
	from   int64         // it is good from this time...
	before int64         // ...until before this one
	lease  store.LeaseID // to give back, if it is granted after the caller left

	answer string // empty if it did not run
	now    int64
	ended  atomic.Bool // by the sender with an answer, or by a caller that leaves: whoever is first
	done   chan struct{}
	timer  *time.Timer
}

var requests = sync.Pool{New: func() any {
	return &request{done: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
}}

// meter writes a meter. Lua knows no time zones, so a calendar's span is the end of the window that was open when the
// store last told its time. This process's clock plays no part.
func (r *request) meter(m *meter.Meter) {
	span := m.Span
	if m.IsCalendar() {
		span = m.Opening(r.seen)
		r.from, r.before = r.seen, min(r.before, span)
	}
	r.byte(byte(m.Kind))
	r.number(span)
	r.uint16(uint16(m.Segments))
}

// start begins the request anew. finish must follow its arguments.
func (r *request) start(op operation, secret *store.Secret, seen int64) {
	r.secret, r.seen, r.from, r.before, r.lease, r.answer = secret, seen, 0, never, store.LeaseID{}, ""
	r.ended.Store(false)
	r.data = r.data[:0]
	r.byte(byte(op))
	r.number(r.from)
	r.number(r.before)
}

func (r *request) finish() {
	header := packer{r.data[:1]}
	header.number(r.from)
	header.number(r.before)
}

// answer is what the script said to one request, and when.
type answer struct {
	unpacker
	now int64
}

// ask has the script run one operation, whose arguments write gives. It writes them again only when the script has
// turned them away untouched, so nothing runs twice. Its only error is errDown.
//
// It goes on waiting when ctx is cancelled, since only the answer tells whether there is a lease to give back.
func (l *link) ask(ctx context.Context, op operation, write func(*request)) (answer, error) {
	if l == nil {
		return answer{}, errDown
	}
	r := requests.Get().(*request)
	for range maxRewrites {
		r.start(op, l.view.secret.Load(), l.view.time.Load())
		write(r)
		r.finish()
		if !l.exchange(ctx, r) {
			break // and leave r to the sender, which may still read it
		}
		if r.answer != "" {
			a := answer{unpacker{rest: r.answer}, r.now}
			requests.Put(r)
			return a, nil
		}
	}
	return answer{}, errDown
}

// exchange queues r and reports whether it came back. It gives up when the link ends, or when three quarters of the
// time to ctx's deadline have passed and Redis is silent. A Redis that answers others is merely busy, and worth the wait.
func (l *link) exchange(ctx context.Context, r *request) bool {
	var late <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		r.timer.Reset(time.Until(deadline) / 4 * 3)
		defer r.timer.Stop()
		late = r.timer.C
	}
	queue := l.queue
	select {
	case queue <- r:
		queue = nil
	default:
	}
	for {
		select {
		case queue <- r:
			queue = nil
		case <-r.done:
			return true
		case <-late:
			if l.silence.Load() < suspectTicks {
				r.timer.Reset(tick / 5)
			} else if r.ended.CompareAndSwap(false, true) {
				return false
			}
		case <-l.ctx.Done():
			if r.ended.CompareAndSwap(false, true) {
				return false
			}
			<-r.done
			return true
		}
	}
}
