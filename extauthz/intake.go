package extauthz

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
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

// framedStream is grpc-go's transport stream. RecvMsg would read a message whole before anyone could know its size.
// These methods show the size first, so that large Checks take turns while small ones pass, and one that is too large
// gets a denial instead of an error that Envoy might let through. Any test of Check fails if grpc-go drops them.
type framedStream interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
}

// intake reads Checks into bounded memory.
type intake struct {
	maxBytes int64
	room     *semaphore.Weighted
	waiters  atomic.Int64
}

// message is a Check's bytes, from intake.read until intake.release.
type message struct {
	header [5]byte
	bytes  []byte
	small  []byte // reused for the next small Check
}

func newIntake(maxBodyBytes int64) *intake {
	maxBytes := maxBodyBytes + attributeBytes
	return &intake{maxBytes: maxBytes, room: semaphore.NewWeighted(max(largeBytesInFlight, maxBytes))}
}

func (in *intake) read(ctx context.Context, m *message) error {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(framedStream)
	if !ok {
		return status.Error(codes.Internal, "this build has a grpc-go whose streams Sluice cannot read")
	}
	if err := stream.ReadMessageHeader(m.header[:]); err != nil {
		return err
	}
	compressed, length := m.header[0] != 0, int(binary.BigEndian.Uint32(m.header[1:]))
	switch {
	case compressed:
		return status.Error(codes.Unimplemented, "a Check cannot be compressed")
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
	frames, err := stream.Read(length)
	frames.CopyTo(m.bytes)
	frames.Free()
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
	m.bytes = nil
}
