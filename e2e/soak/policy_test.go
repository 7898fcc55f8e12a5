//go:build soak

package soak

import (
	"fmt"
	"strings"
	"time"
)

const (
	lease = 4 * time.Second
	// dearest is the most tokens that a call uses. A token costs a millionth.
	dearest = 150
)

// lane is a path with limits of its own, each by user.
type lane struct {
	path    string
	callers int
	slow    bool // calls last long enough to contend for slots
	rules   []rule
}

// rule is a limit twice over: as the policy has it, and as the manual says that an upstream will find it.
type rule struct {
	name  string
	kind  kind
	limit int
	yaml  string // with %d for the limit
	// most is what can be admitted within any stretch of this length.
	most func(stretch time.Duration) int
	// weight is the least that a call counts for at some moment. If it was disturbed, its log entries may be lost.
	weight func(c *call, at moment, disturbed bool) int
}

type kind int

const (
	rate kind = iota
	slots
	budget
)

var lanes = []lane{
	{"/fixed", 6, false, []rule{fixedWindow(3, 2*time.Second)}},
	{"/sliding", 6, false, []rule{slidingWindow(4, 3*time.Second)}},
	{"/smooth", 8, false, []rule{smoothBucket(3, 1).queued("oldest_first")}},
	{"/stepped", 6, false, []rule{steppedBucket(3, 2, 2*time.Second)}},
	{"/quota", 6, false, []rule{quota(20)}},
	{"/login", 4, false, []rule{failures(5)}},
	{"/stream", 8, true, []rule{inFlight("streams", 2)}},
	{"/chat", 12, true, []rule{inFlight("chats", 2).queued("newest_first"), tokens(1000, 50, 2)}},
	{"/spend", 6, true, []rule{money(1500)}},
}

func (l *lane) hasBudget() bool { return l.rules[len(l.rules)-1].kind == budget }

// policy has every limit multiplied by scale. Its lines are in the order of the lanes.
func policy(lanes []lane, scale int) string {
	var text strings.Builder
	text.WriteString("identities:\n  user: {header: x-user}\nprices:\n  '*': {input: 1.00, output: 1.00}\nlimits:\n")
	// Never reached. It shortens the leases of reservations, so that the test need not wait a minute for a lost one.
	fmt.Fprintf(&text, "  short-leases: {match: {path: [/login, /spend]}, concurrency: {limit: 1000, lease: %v}}\n", lease)
	for _, l := range lanes {
		for _, r := range l.rules {
			fmt.Fprintf(&text, "  %s: {match: {path: %s}, by: user, %s}\n", r.name, l.path, fmt.Sprintf(r.yaml, r.limit*scale))
		}
	}
	return text.String()
}

func (r rule) queued(order string) rule {
	r.yaml += ", queue: {limit: 2, max_wait: 700ms, order: " + order + "}"
	return r
}

func one(*call, moment, bool) int { return 1 }

func always(n int) func(time.Duration) int { return func(time.Duration) int { return n } }

// fixedWindow lets a stretch touch the end of one window and the start of another.
func fixedWindow(limit int, window time.Duration) rule {
	return rule{"fixed", rate, limit, "fixed_window: {limit: %d, window: " + window.String() + "}",
		func(d time.Duration) int { return limit * (int(d/window) + 2) }, one}
}

// slidingWindow returns a permit up to one of its ten segments early.
func slidingWindow(limit int, window time.Duration) rule {
	return rule{"sliding", rate, limit, "sliding_window: {limit: %d, window: " + window.String() + "}",
		func(d time.Duration) int { return limit * (int(d/(window-window/10)) + 1) }, one}
}

func smoothBucket(limit, perSecond int) rule {
	return rule{"smooth", rate, limit, fmt.Sprintf("token_bucket: {limit: %%d, refill: %d, period: 1s}", perSecond),
		func(d time.Duration) int { return limit + int(d*time.Duration(perSecond)/time.Second) }, one}
}

func steppedBucket(limit, refill int, period time.Duration) rule {
	return rule{"stepped", rate, limit, fmt.Sprintf("token_bucket: {limit: %%d, refill: %d, period: %v, stepped: true}", refill, period),
		func(d time.Duration) int { return limit + refill*(int(d/period)+1) }, one}
}

// quota outlasts its users, so any count that is lost shows.
func quota(limit int) rule {
	return rule{"quota", rate, limit, "fixed_window: {limit: %d, window: 1d}", always(limit), one}
}

func failures(limit int) rule {
	return rule{"failures", rate, limit, "refund_on: 2xx, fixed_window: {limit: %d, window: 1d}", always(limit),
		func(c *call, _ moment, _ bool) int {
			if c.Ending.status() == 200 {
				return 0
			}
			return 1
		}}
}

// inFlight counts a call for as long as it runs, but without renewals only until its lease ends.
func inFlight(name string, limit int) rule {
	return rule{name, slots, limit, "concurrency: {limit: %d, lease: " + lease.String() + "}", always(limit),
		func(c *call, at moment, disturbed bool) int {
			if at >= min(c.ended, c.HangUp) || disturbed && at >= c.Sent+lease {
				return 0
			}
			return 1
		}}
}

// tokens can be overshot by what the calls in flight use beyond their reservations.
func tokens(limit, reserve, inFlight int) rule {
	return rule{"tokens", budget, limit, fmt.Sprintf("counts: tokens, reserve: %d, sliding_window: {limit: %%d, window: 1d}", reserve),
		always(limit + inFlight*(dearest-reserve)), charge(reserve)}
}

// money reserves the dearest call, and so allows no overshoot.
func money(millionths int) rule {
	return rule{"money", budget, millionths, fmt.Sprintf("counts: money, reserve: 0.%06d, fixed_window: {limit: 0.%%06d, window: 1d}", dearest),
		always(millionths), charge(dearest)}
}

// charge is the manual's table of endings.
func charge(reserve int) func(*call, moment, bool) int {
	return func(c *call, _ moment, disturbed bool) int {
		switch {
		case c.Ending == rejected || c.Ending == failed:
			return 0
		case c.Ending != plain && c.Ending != streamed:
			return reserve
		case c.HangUp != never || disturbed:
			return min(c.Tokens, reserve)
		default:
			return c.Tokens
		}
	}
}
