package extauthz

import (
	"context"
	"encoding/binary"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// framedStream is grpc-go's transport stream. RecvMsg would read a message whole before anyone could know its size, and
// fail on a large one. These methods show the size first. So large Checks take turns while small ones pass, one that is
// too large gets a denial instead of an error that Envoy might let through, and a log message of any size is read in
// pieces. Any test of either service fails if grpc-go drops them.
type framedStream interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
}

// frame reads one gRPC message, from its open on.
type frame struct {
	stream framedStream
	header [5]byte
	left   int
}

// open waits for the next message of ctx's stream. At the stream's end it returns io.EOF.
func (f *frame) open(ctx context.Context) error {
	var ok bool
	if f.stream, ok = grpc.ServerTransportStreamFromContext(ctx).(framedStream); !ok {
		return status.Error(codes.Internal, "this build has a grpc-go whose streams Sluice cannot read")
	}
	if err := f.stream.ReadMessageHeader(f.header[:]); err != nil {
		return err
	}
	if f.header[0] != 0 {
		return status.Error(codes.Unimplemented, "a message cannot be compressed")
	}
	f.left = int(binary.BigEndian.Uint32(f.header[1:]))
	return nil
}

// Read fills p, or as much of it as the message has left.
func (f *frame) Read(p []byte) (int, error) {
	if f.left == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	pieces, err := f.stream.Read(min(len(p), f.left))
	n := pieces.CopyTo(p)
	pieces.Free()
	f.left -= n
	return n, err
}
