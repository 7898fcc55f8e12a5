package extauthz

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/sluice-limiter/sluice/internal/policy"
	"github.com/sluice-limiter/sluice/internal/request"
	"github.com/sluice-limiter/sluice/limits"
)

// longestRetry is the longest wait that SDKs are left to sleep through. Some would otherwise sleep for a day.
const longestRetry = time.Minute

// refusal is a reply that keeps the request from the upstream.
type refusal struct {
	status     int
	grpcCode   codes.Code
	kind, code string // the error's type and code, as LLM APIs name them
	message    string
	limit      string // the name of the one that denied, if any
	format     policy.BodyFormat
}

var (
	unavailable = refusal{
		status: http.StatusServiceUnavailable, grpcCode: codes.Unavailable, kind: "api_error", code: "rate_limiter_unavailable",
		message: "The rate limiter cannot decide just now.",
	}
	tooLarge = refusal{
		status: http.StatusRequestEntityTooLarge, grpcCode: codes.InvalidArgument, kind: "invalid_request_error", code: "request_too_large",
		message: "The request is too large.",
	}
)

func conflict(sentence string) refusal {
	return refusal{
		status: http.StatusBadRequest, grpcCode: codes.InvalidArgument, kind: "invalid_request_error", code: "ambiguous_identity",
		message: strings.ToValidUTF8(sentence, "?"),
	}
}

func (c *call) allow(d *limits.Decision) {
	c.reply.Allow()
	c.quotaHeaders(d)
	c.reply.SetFlag(reportKey, !d.Lease.IsZero())
	if d.Lease.IsZero() {
		return
	}
	c.reply.SetText(leaseKey, d.Lease.String())
	if c.wantsUsage {
		c.reply.SetFlag(usageKey, true)
		c.reply.SetRequestHeader("accept-encoding", []byte("identity")) // the script cannot read a compressed reply
	}
}

func (c *call) deny(d *limits.Decision) {
	limit := c.claimed[d.Cause]
	c.send(refusal{
		status: limit.Rejection.Status, grpcCode: codes.ResourceExhausted, kind: "rate_limit_error", code: "rate_limit_exceeded",
		message: limit.Rejection.Message, limit: limit.Name, format: limit.Rejection.Format,
	})
	if !d.Never {
		c.setNumber("retry-after", roundUp(d.RetryAfter, time.Second))
		c.setNumber("retry-after-ms", roundUp(d.RetryAfter, time.Millisecond))
	}
	if d.Never || d.RetryAfter > longestRetry {
		c.reply.SetHeader("x-should-retry", []byte("false"))
	}
	c.quotaHeaders(d)
}

// refuse answers a request that no limit has judged, in the file's format.
func (c *call) refuse(r refusal) {
	r.format = c.policy.File.Rejection.Format
	c.send(r)
}

func (c *call) send(r refusal) {
	if c.grpcCaller {
		// Envoy makes the body the gRPC message. Without this status it would call a 429 UNAVAILABLE.
		c.reply.Deny(r.status, []byte(r.sentence()))
		c.setNumber("grpc-status", int64(r.grpcCode))
	} else {
		contentType, body := r.body()
		c.reply.Deny(r.status, body)
		c.reply.SetHeader("content-type", []byte(contentType))
	}
	c.reply.SetFlag(reportKey, false)
}

func (c *call) setNumber(header string, n int64) {
	c.text = strconv.AppendInt(c.text[:0], n, 10)
	c.reply.SetHeader(header, c.text)
}

func roundUp(d, unit time.Duration) int64 { return int64((d + unit - 1) / unit) }

func isGRPC(r *request.Request) bool {
	for _, h := range r.Headers {
		if h.Name == "content-type" {
			return h.Value == "application/grpc" || strings.HasPrefix(h.Value, "application/grpc+")
		}
	}
	return false
}

// errorBody parses as an error in the OpenAI and Anthropic SDKs.
type errorBody struct {
	Type  string `json:"type"`
	Error struct {
		Type    string  `json:"type"`
		Code    string  `json:"code"`
		Param   *string `json:"param"`
		Message string  `json:"message"`
		Limit   string  `json:"limit,omitempty"`
	} `json:"error"`
}

// problemBody is RFC 9457's.
type problemBody struct {
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	Status   int      `json:"status"`
	Violated []string `json:"violated-policies,omitempty"`
}

func (r refusal) body() (contentType string, body []byte) {
	switch r.format {
	case policy.Text:
		return "text/plain; charset=utf-8", []byte(r.sentence() + "\n")
	case policy.Problem:
		problem := problemBody{Type: "about:blank", Title: r.message, Status: r.status}
		if r.limit != "" {
			problem.Type, problem.Violated = "https://iana.org/assignments/http-problem-types#quota-exceeded", []string{r.limit}
		}
		body, _ = json.Marshal(problem) // strings and numbers cannot fail
		return "application/problem+json", append(body, '\n')
	default:
		e := errorBody{Type: "error"}
		e.Error.Type, e.Error.Code, e.Error.Message, e.Error.Limit = r.kind, r.code, r.message, r.limit
		body, _ = json.Marshal(e)
		return "application/json", append(body, '\n')
	}
}

func (r refusal) sentence() string {
	if r.limit == "" {
		return r.message
	}
	return r.message + " (limit: " + r.limit + ")"
}
