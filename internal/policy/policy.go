// Package policy is what a policy file says, checked and with every default filled in. It knows neither YAML nor
// Envoy. A Policy is not changed after it is made.
package policy

import (
	"net/netip"

	"github.com/sluice-limiter/sluice/limits"
)

// Policy is a whole policy file.
type Policy struct {
	Identities []Identity // the named ones, in file order
	ClientIP   ClientIP
	Exempt     []Match // any of them
	Limits     []Limit // in file order
	Prices     Prices
	Rejection  Rejection
	Headers    HeaderStyle
}

// ClientIP says how the caller's address is found. At most one of TrustedProxies and TrustedHops is set.
type ClientIP struct {
	TrustedProxies []netip.Prefix
	TrustedHops    int
	IPv6Prefix     int
}

// Limit is one limit and the requests that it applies to. The embedded part is ready for limits.Limiter.Define.
type Limit struct {
	limits.Limit

	Match       []Match    // any of them; none means every request
	Exempt      []Match    // any of them
	By          []Identity // none means one counter for everybody
	Cost        Amount     // a budget's is its reservation
	Counts      Counts
	UsageHeader string // in lower case
	RefundOn    []StatusRange
	Overrides   []Override
	Rejection   Rejection // the file's, with the limit's own fields laid over it
}

// IsBudget reports whether the limit counts usage instead of requests.
func (l *Limit) IsBudget() bool { return l.Counts != Requests }

// Counts is what a limit counts. Money is in millionths everywhere.
type Counts string

// The values of counts.
const (
	Requests            Counts = "requests"
	Tokens              Counts = "tokens"
	InputTokens         Counts = "input_tokens"
	UncachedInputTokens Counts = "uncached_input_tokens"
	OutputTokens        Counts = "output_tokens"
	Money               Counts = "money"
)

// Amount is a number from the file or, if Source is set, from the request.
type Amount struct {
	Number int64
	Source *Source
}

// Override changes a limit for the requests that it matches. A nil field stays as the limit has it.
type Override struct {
	Match     []Match // any of them
	Unlimited bool
	Limit     *Amount
	Refill    *Amount
	Cost      *Amount // a budget's is its reservation
}

// StatusRange is the HTTP statuses From to To, both included.
type StatusRange struct{ From, To int }

// Rejection is how a denial is answered.
type Rejection struct {
	Status  int
	Format  BodyFormat
	Message string
}

// BodyFormat is the form of a denial's body.
type BodyFormat string

// The values of rejection.format.
const (
	JSON    BodyFormat = "json"
	Problem BodyFormat = "problem"
	Text    BodyFormat = "text"
)

// HeaderStyle says which headers tell callers about their limits.
type HeaderStyle string

// The values of headers.
const (
	IETFHeaders       HeaderStyle = "ietf"
	XRateLimitHeaders HeaderStyle = "x-ratelimit"
	NoHeaders         HeaderStyle = "none"
)
