package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-limiter/sluice/limits"
)

// Describe says in one line what the limit allows and to whom, such as "100 requests per 1m (fixed window), by user".
func (l *Limit) Describe() string {
	text := l.describeAlgorithm() + ", for everybody together"
	if len(l.By) > 0 {
		text = l.describeAlgorithm() + ", by " + join(l.By, " and ", func(i Identity) string { return i.Name })
	}
	if l.Shadow {
		text += ", in shadow"
	}
	return text
}

func (l *Limit) describeAlgorithm() string {
	switch a := l.Algorithm.(type) {
	case limits.FixedWindow:
		return fmt.Sprintf("%s per %s (fixed window)", l.quantity(a.Limit), FormatDuration(a.Window))
	case limits.CalendarWindow:
		return fmt.Sprintf("%s per calendar %s (%s)", l.quantity(a.Limit), a.Calendar, a.Zone)
	case limits.SlidingWindow:
		return fmt.Sprintf("%s per %s (sliding window, %s)",
			l.quantity(a.Limit), FormatDuration(a.Window), plural(int64(cmp.Or(a.Segments, limits.DefaultSegments)), "segments"))
	case limits.TokenBucket:
		manner := "smooth"
		if a.Stepped {
			manner = "stepped"
		}
		return fmt.Sprintf("a burst of %s, refilled by %s per %s (token bucket, %s)",
			l.quantity(a.Limit), l.Counts.Format(a.Refill), FormatDuration(a.Period), manner)
	case limits.Concurrency:
		return fmt.Sprintf("%s at a time (lease %s)", l.quantity(a.Limit), FormatDuration(cmp.Or(a.Lease, limits.DefaultLease)))
	default:
		return "nothing"
	}
}

// Details are the lines that complete [Limit.Describe]: match, exemptions, cost, overrides, queue and rejection.
func (l *Limit) Details() []string {
	lines := []string{"applies to " + DescribeMatches(l.Match)}
	add := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(len(l.Exempt) > 0, "exempts %s", DescribeMatches(l.Exempt))
	add(l.IsBudget(), "reserves %s for each request", l.amount(l.Cost))
	add(!l.IsBudget() && l.Cost != Amount{Number: 1}, "each request costs %s", l.amount(l.Cost))
	add(l.UsageHeader != "", "reads usage from the reply's header %s", l.UsageHeader)
	add(len(l.RefundOn) > 0, "gives the cost back on %s", join(l.RefundOn, ", ", StatusRange.String))
	for _, o := range l.Overrides {
		add(true, "for %s: %s", DescribeMatches(o.Match), l.describeOverride(o))
	}
	order := "oldest"
	if l.Queue.NewestFirst {
		order = "newest"
	}
	add(l.Queue.Limit > 0, "queues up to %s, %s first, for at most %s", l.quantity(l.Queue.Limit), order, FormatDuration(l.Queue.MaxWait))
	add(len(l.By) > 0, "keeps at most %s", plural(int64(l.MaxPartitions), "partitions"))
	add(!l.Shadow, "denies with %d as %s: %q", l.Rejection.Status, l.Rejection.Format, l.Rejection.Message)
	return lines
}

func (l *Limit) describeOverride(o Override) string {
	if o.Unlimited {
		return "not counted"
	}
	var changes []string
	add := func(name string, amount *Amount) {
		if amount != nil {
			changes = append(changes, name+" "+l.amount(*amount))
		}
	}
	add("limit", o.Limit)
	add("refill", o.Refill)
	if l.IsBudget() {
		add("reserve", o.Cost)
	} else {
		add("cost", o.Cost)
	}
	return strings.Join(changes, ", ")
}

func (l *Limit) amount(a Amount) string {
	if a.Source != nil {
		return "the value of " + a.Source.String()
	}
	return l.Counts.Format(a.Number)
}

// Format writes a number of what is counted, as the file does.
func (c Counts) Format(n int64) string {
	if c == Money {
		return FormatMoney(n)
	}
	return strconv.FormatInt(n, 10)
}

func (l *Limit) quantity(n int64) string {
	if l.Counts == Money {
		return FormatMoney(n) + " in money"
	}
	return plural(n, strings.ReplaceAll(string(l.Counts), "_", " "))
}

func plural(n int64, things string) string {
	if n == 1 {
		things = strings.TrimSuffix(things, "s")
	}
	return fmt.Sprintf("%d %s", n, things)
}

// DescribeMatches says which requests fit any of the matches. None stands for every request.
func DescribeMatches(matches []Match) string {
	if len(matches) == 0 {
		return "every request"
	}
	return "requests " + join(matches, "; or ", Match.describe)
}

func (m Match) describe() string {
	var conditions []string
	add := func(name string, values []string) {
		if len(values) > 0 {
			conditions = append(conditions, name+" "+strings.Join(values, " or "))
		}
	}
	add("route policy", m.Policies)
	add("method", m.Methods)
	add("host", m.Hosts)
	add("path", m.Paths)
	add("path under", m.PathPrefixes)
	for _, h := range m.Headers {
		add("header "+h.Name, each(h.Patterns, strconv.Quote))
	}
	for _, i := range m.Identities {
		add(i.Identity.Name, each(i.Patterns, strconv.Quote))
	}
	add("address in", each(m.CIDRs, netip.Prefix.String))
	add("model", m.Models)
	return "with " + strings.Join(conditions, " and ")
}

// String is the source's kind and argument, such as "client_ip", "header:x-api-key" or "jwt:org/id".
func (s Source) String() string {
	if len(s.Path) == 0 {
		return string(s.Kind)
	}
	return string(s.Kind) + ":" + strings.Join(s.Path, "/")
}

// String is the range as the file spells it: 404 or 4xx.
func (r StatusRange) String() string {
	if r.From == r.To {
		return strconv.Itoa(r.From)
	}
	return strconv.Itoa(r.From/100) + "xx"
}

// FormatDuration writes d as a policy file does, to the millisecond: 1m30s, 7d, 1s500ms.
func FormatDuration(d time.Duration) string {
	text := ""
	for _, unit := range DurationUnits {
		if n := d / unit.Length; n > 0 {
			text += strconv.FormatInt(int64(n), 10) + unit.Name
			d %= unit.Length
		}
	}
	return cmp.Or(text, "0s")
}

// DurationUnits are the units of a duration in a policy file, longest first.
var DurationUnits = []struct {
	Name   string
	Length time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func join[T any](items []T, separator string, text func(T) string) string {
	return strings.Join(each(items, text), separator)
}
