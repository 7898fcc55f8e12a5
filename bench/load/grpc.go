// Package load has the benchmark's clients. They do as little as they can, so as to leave the cores to the server.
package load

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	patience      = time.Minute // for any one reply
	defaultWindow = 65535
	ownWindow     = 1 << 30
	prefixBytes   = 5 // of a gRPC message
)

// Calls is a run of unary calls. Each message must fit one frame.
type Calls struct {
	Count, InFlight int
	// Request returns the next message, which is copied at once.
	Request func() []byte
	// Reply judges a message, which is valid until it returns.
	Reply func([]byte) error
}

// Conn calls one gRPC method over one connection, with the frames and headers that Envoy would send.
type Conn struct {
	socket  net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	framer  *http2.Framer
	headers []hpack.HeaderField
	encoder *hpack.Encoder
	block   bytes.Buffer
	message []byte // the next to send, with its prefix; empty if there is none yet

	stream   uint32
	window   int // what may still be sent
	received int // since the last window update
}

// Dial connects to a server without TLS.
func Dial(address, method string) (*Conn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		socket: socket, in: bufio.NewReaderSize(socket, 1<<17), out: bufio.NewWriterSize(socket, 1<<17),
		headers: envoyHeaders(method), stream: 1, window: defaultWindow,
	}
	c.framer, c.encoder = http2.NewFramer(c.out, c.in), hpack.NewEncoder(&c.block)
	c.framer.SetReuseFrames()
	// Here and below, the buffer keeps a write's error for Flush.
	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: ownWindow})
	_ = c.framer.WriteWindowUpdate(0, ownWindow)
	return c, c.out.Flush()
}

// envoyHeaders are those of the generated configuration, but for a long timeout, which costs what a short one does.
func envoyHeaders(method string) []hpack.HeaderField {
	return []hpack.HeaderField{
		{Name: ":method", Value: "POST"},
		{Name: ":path", Value: method, Sensitive: true}, // Envoy spells it out each time
		{Name: ":authority", Value: "sluice"},
		{Name: ":scheme", Value: "http"},
		{Name: "te", Value: "trailers"},
		{Name: "grpc-timeout", Value: "60000m"},
		{Name: "content-type", Value: "application/grpc"},
		{Name: "x-envoy-expected-rq-timeout-ms", Value: "60000"},
	}
}

// Close hangs up.
func (c *Conn) Close() error { return c.socket.Close() }

// Run makes the calls. It fails unless each ends with one message that Reply accepts.
func (c *Conn) Run(calls Calls) error {
	sent, replied, ended := 0, 0, 0
	for ended < calls.Count {
		if c.in.Buffered() == 0 {
			for sent < min(calls.Count, ended+calls.InFlight) && c.send(calls.Request) {
				sent++
			}
			if err := c.flush(); err != nil {
				return err
			}
		}
		message, end, err := c.receive()
		if err == nil && message != nil {
			replied++
			err = calls.Reply(message)
		}
		if err != nil {
			return err
		}
		if end {
			ended++
		}
	}
	if replied != ended {
		return fmt.Errorf("%d calls brought %d replies", ended, replied)
	}
	return nil
}

// send reports whether flow control had room for a call.
func (c *Conn) send(request func() []byte) bool {
	if len(c.message) == 0 {
		body := request()
		c.message = append(binary.BigEndian.AppendUint32(append(c.message, 0), uint32(len(body))), body...)
	}
	if len(c.message) > c.window {
		return false
	}
	// The first block fills the server's table, and the second, which refers to it, serves from then on.
	if c.stream <= 3 {
		c.block.Reset()
		for _, field := range c.headers {
			_ = c.encoder.WriteField(field)
		}
	}
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: c.block.Bytes(), EndHeaders: true})
	_ = c.framer.WriteData(c.stream, true, c.message)
	c.stream, c.window, c.message = c.stream+2, c.window-len(c.message), c.message[:0]
	return true
}

func (c *Conn) flush() error {
	if c.received > ownWindow/2 {
		_ = c.framer.WriteWindowUpdate(0, uint32(c.received))
		c.received = 0
	}
	if err := c.socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	return c.out.Flush()
}

// receive reads a frame, and returns its message if it has one, and whether it ends a call.
func (c *Conn) receive() (message []byte, end bool, err error) {
	frame, err := c.framer.ReadFrame()
	switch f := frame.(type) {
	case *http2.DataFrame:
		data := f.Data()
		c.received += len(data)
		if len(data) < prefixBytes || int(binary.BigEndian.Uint32(data[1:])) != len(data)-prefixBytes {
			return nil, false, fmt.Errorf("a frame is not one whole message: %q", data)
		}
		return data[prefixBytes:], false, nil
	case *http2.HeadersFrame:
		return nil, f.StreamEnded(), nil
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.window += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			err = c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		err = c.framer.WritePing(true, f.Data)
	case *http2.RSTStreamFrame:
		if f.ErrCode != http2.ErrCodeNo {
			err = fmt.Errorf("the server reset a call: %v", f.ErrCode)
		}
	case *http2.GoAwayFrame:
		err = fmt.Errorf("the server hung up: %v %s", f.ErrCode, f.DebugData())
	}
	return nil, false, err
}
