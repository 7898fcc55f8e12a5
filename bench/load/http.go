package load

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Traffic is HTTP/1.1 requests whose replies have no body.
type Traffic struct {
	Address            string
	Connections, Count int
	// Rate is the requests a second over all connections. Zero is as many as the server takes.
	Rate int
	// Request appends request number n.
	Request func(dst []byte, n int) []byte
	// Header is text that each reply must have, besides the status 200.
	Header string
}

// Run sends the requests, and returns their latencies in ascending order. At a fixed rate, a latency includes the time
// by which earlier replies held the request up.
func (t Traffic) Run() ([]time.Duration, error) {
	latencies, start := make([]time.Duration, t.Count), time.Now()
	var group errgroup.Group
	for first := range t.Connections {
		group.Go(func() error { return t.converse(first, start, latencies) })
	}
	err := group.Wait()
	slices.Sort(latencies)
	return latencies, err
}

func (t Traffic) converse(first int, start time.Time, latencies []time.Duration) error {
	socket, err := net.Dial("tcp", t.Address)
	if err != nil {
		return err
	}
	defer socket.Close()
	var request []byte
	buffer := make([]byte, 4096)
	for n := first; n < t.Count; n += t.Connections {
		request = t.Request(request[:0], n)
		began := t.awaitTurn(start, n)
		reply, err := exchange(socket, request, buffer)
		if err != nil {
			return err
		}
		latencies[n] = time.Since(began)
		if !bytes.HasPrefix(reply, []byte("HTTP/1.1 200 ")) || !bytes.Contains(reply, []byte(t.Header)) {
			return fmt.Errorf("want status 200 and %q, got %q", t.Header, reply)
		}
	}
	return nil
}

// awaitTurn returns the time from which request n counts.
func (t Traffic) awaitTurn(start time.Time, n int) time.Time {
	if t.Rate > 0 {
		due := start.Add(time.Duration(n) * time.Second / time.Duration(t.Rate))
		if time.Now().After(due) {
			return due
		}
		time.Sleep(time.Until(due))
	}
	return time.Now()
}

func exchange(socket net.Conn, request, buffer []byte) ([]byte, error) {
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := socket.Write(request); err != nil {
		return nil, err
	}
	length := 0
	for length < len(buffer) && !bytes.Contains(buffer[:length], []byte("\r\n\r\n")) {
		n, err := socket.Read(buffer[length:])
		if err != nil {
			return nil, err
		}
		length += n
	}
	return buffer[:length], nil
}
