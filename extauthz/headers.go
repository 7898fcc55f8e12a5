package extauthz

import (
	"math"
	"strconv"
	"time"

	"github.com/sluice-limiter/sluice/internal/policy"
	"github.com/sluice-limiter/sluice/limits"
)

// maxHeaderInteger is the largest integer of a Structured Field.
const maxHeaderInteger = 999_999_999_999_999

// quotaHeaders tells the caller how its limits stand.
func (c *call) quotaHeaders(d *limits.Decision) {
	switch c.policy.File.Headers {
	case policy.IETFHeaders:
		c.listHeader("ratelimit-policy", d, appendQuota)
		c.listHeader("ratelimit", d, appendStanding)
	case policy.XRateLimitHeaders:
		c.xRateLimitHeaders(d)
	case policy.NoHeaders:
	}
}

// shown leaves out budgets that everybody shares, since what they have left is the operator's business.
func (l claimed) shown() bool { return !l.Shadow && (len(l.By) > 0 || !l.IsBudget()) }

// listHeader writes a header of the IETF's draft: a list of the limits' names, each with parameters.
func (c *call) listHeader(name string, d *limits.Decision, parameters func([]byte, claimed, *limits.Result, bool) []byte) {
	b := c.text[:0]
	for i := range d.Results {
		limit := c.claimed[i]
		if !limit.shown() {
			continue
		}
		if len(b) > 0 {
			b = append(b, ", "...)
		}
		b = append(append(append(b, '"'), limit.Name...), '"') // a name has nothing to escape
		b = parameters(b, limit, &d.Results[i], d.Allowed)
	}
	if c.text = b; len(b) > 0 {
		c.reply.AddHeader(name, b)
	}
}

func appendQuota(b []byte, limit claimed, result *limits.Result, _ bool) []byte {
	b = appendParameter(b, ";q=", result.Limit)
	if seconds := windowSeconds(limit.Algorithm, result); seconds > 0 {
		b = appendParameter(b, ";w=", seconds)
	}
	switch {
	case limit.HoldsSlots():
		return append(b, `;qu="concurrent-requests"`...)
	case limit.Counts == policy.Money: // the draft has no unit for budgets
		return append(b, `;sluice-unit="money_millionths"`...)
	case limit.IsBudget():
		return append(append(append(b, `;sluice-unit="`...), limit.Counts...), '"')
	default:
		return b
	}
}

// windowSeconds is zero for a window that is no fixed number of seconds. A bucket's is its time to fill.
func windowSeconds(algorithm limits.Algorithm, result *limits.Result) int64 {
	var window time.Duration
	switch a := algorithm.(type) {
	case limits.FixedWindow:
		window = a.Window
	case limits.SlidingWindow:
		window = a.Window
	case limits.CalendarWindow:
		switch a.Calendar {
		case limits.Day:
			window = 24 * time.Hour
		case limits.Week:
			window = 7 * 24 * time.Hour
		}
	case limits.TokenBucket:
		periods := float64(result.Limit) / float64(result.Refill)
		if a.Stepped {
			periods = math.Ceil(periods)
		}
		return roundUp(time.Duration(min(periods*float64(a.Period), float64(limits.MaxDuration))), time.Second)
	}
	if window%time.Second != 0 {
		return 0
	}
	return int64(window / time.Second)
}

// appendStanding gives a time only where Retry-After cannot be earlier: on a denial, for the limits that refused.
func appendStanding(b []byte, _ claimed, result *limits.Result, allowed bool) []byte {
	b = appendParameter(b, ";r=", result.Remaining())
	wait := result.RetryAfter
	if allowed {
		wait = result.UntilMore()
	}
	if wait > 0 {
		b = appendParameter(b, ";t=", roundUp(wait, time.Second))
	}
	return b
}

func appendParameter(b []byte, key string, n int64) []byte {
	return strconv.AppendInt(append(b, key...), min(n, maxHeaderInteger), 10)
}

// xRateLimitHeaders describes one limit: the one that denied, or else the one with the least left.
func (c *call) xRateLimitHeaders(d *limits.Decision) {
	var least *limits.Result
	for i := range d.Results {
		if result := &d.Results[i]; c.claimed[i].shown() && (least == nil || result.Remaining() < least.Remaining()) {
			least = result
		}
	}
	if !d.Allowed && c.claimed[d.Cause].shown() {
		least = &d.Results[d.Cause]
	}
	if least == nil {
		return
	}
	c.setNumber("x-ratelimit-limit", least.Limit)
	c.setNumber("x-ratelimit-remaining", least.Remaining())
	c.setNumber("x-ratelimit-reset", roundUp(max(least.RetryAfter, least.UntilMore()), time.Second))
}
