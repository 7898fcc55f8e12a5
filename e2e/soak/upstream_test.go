//go:build soak

package soak

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"
)

// moment is a time since epoch, on the one monotonic clock of the callers, the upstream and the faults.
type moment = time.Duration

const never moment = math.MaxInt64

var epoch = time.Now()

func now() moment { return time.Since(epoch) }

// call is a request. Its caller tells the upstream the exported fields, in a header.
// Sluice admitted it between Sent and arrived, however slow the machine is.
type call struct {
	Path, User   string
	Sent, HangUp moment // the caller hangs up no earlier than HangUp
	Lasts        time.Duration
	Ending       ending
	Tokens       int

	arrived, ended moment // ended is before the reply's last byte
}

// ending is what the upstream does with a call.
type ending int

const (
	plain ending = iota
	streamed
	streamedWithoutUsage
	cutShort // a stream that breaks
	rejected
	failed
	badGateway
	reset // before the headers
)

func (e ending) status() int {
	switch e {
	case rejected:
		return http.StatusUnauthorized
	case failed:
		return http.StatusInternalServerError
	case badGateway:
		return http.StatusBadGateway
	case reset:
		return http.StatusServiceUnavailable // Envoy's
	default:
		return http.StatusOK
	}
}

// upstream answers as an LLM would, and keeps every call that reaches it.
type upstream struct {
	mu    sync.Mutex
	calls []*call
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{arrived: now()}
	if err := json.Unmarshal([]byte(r.Header.Get("x-call")), c); err != nil {
		http.Error(w, err.Error(), http.StatusTeapot)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a hang-up

	const steps = 4
	streams := c.Ending == streamed || c.Ending == streamedWithoutUsage || c.Ending == cutShort
	for range steps {
		if streams {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"model":"m","choices":[{"index":0,"delta":{"content":"word"}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush() // fails only if the caller has left
		}
		select {
		case <-time.After(c.Lasts / steps):
		case <-r.Context().Done():
		}
	}
	c.ended = now()
	u.mu.Lock()
	u.calls = append(u.calls, c)
	u.mu.Unlock()

	usage := fmt.Sprintf(`{"model":"m","choices":[],"usage":{"prompt_tokens":1,"completion_tokens":%d}}`, c.Tokens-1)
	switch c.Ending {
	case plain:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, usage)
	case streamed:
		fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", usage)
	case streamedWithoutUsage:
		fmt.Fprint(w, "data: [DONE]\n\n")
	case cutShort, reset:
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(c.Ending.status())
	}
}

// seen returns the calls that have ended.
func (u *upstream) seen() []*call {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.calls)
}
