package extauthz

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// smallCheckBytes is the size up to which a Check is read at once. It is also a stream's flow-control window, and so
	// the most that a Check takes up while it is not being read.
	smallCheckBytes = 64 << 10
	// largeBytesInFlight is how much of the larger Checks is read at a time, unless one alone is more.
	largeBytesInFlight = 32 << 20
	// maxLargeWaiters is how many of them may wait for their turn.
	maxLargeWaiters = 1024
	// attributeBytes is the room in a Check for all but the body.
	attributeBytes = 1 << 20
)

var (
	errTooLarge = errors.New("the Check is too large")
	errBusy     = errors.New("too many large Checks are in flight")
)

// intake reads Checks into bounded memory.
type intake struct {
	maxBytes int64
	room     *semaphore.Weighted
	waiters  atomic.Int64
}

// message is a Check's bytes, from intake.read until intake.release.
type message struct {
	frame frame
	bytes []byte
	small []byte // reused for the next small Check
}

func newIntake(maxBodyBytes int64) *intake {
	maxBytes := maxBodyBytes + attributeBytes
	return &intake{maxBytes: maxBytes, room: semaphore.NewWeighted(max(largeBytesInFlight, maxBytes))}
}

func (in *intake) read(ctx context.Context, m *message) error {
	if err := m.frame.open(ctx); err != nil {
		return err
	}
	switch length := m.frame.left; {
	case int64(length) > in.maxBytes:
		return errTooLarge
	case length <= smallCheckBytes:
		m.small = slices.Grow(m.small[:0], length)
		m.bytes = m.small[:length]
	default:
		if err := in.awaitRoom(ctx, int64(length)); err != nil {
			return err
		}
		m.bytes = make([]byte, length)
	}
	_, err := m.frame.Read(m.bytes)
	return err
}

// awaitRoom gives up while a denial can still reach Envoy.
func (in *intake) awaitRoom(ctx context.Context, length int64) error {
	defer in.waiters.Add(-1)
	if in.waiters.Add(1) > maxLargeWaiters {
		return errBusy
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if in.room.Acquire(ctx, length) != nil {
		return errBusy
	}
	return nil
}

// release may be called more than once.
func (in *intake) release(m *message) {
	if len(m.bytes) > smallCheckBytes {
		in.room.Release(int64(len(m.bytes)))
	}
	m.bytes, m.frame.stream = nil, nil
}
