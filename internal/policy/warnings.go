package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice-limiter/sluice/limits"
)

// Warnings name the ways in which a caller can walk around the policy, and settings that are rarely meant.
func (p *Policy) Warnings() []string {
	var warnings []string
	for _, identity := range p.Identities {
		if written := callerWritten(identity.Sources); len(written) > 1 {
			warnings = append(warnings, fmt.Sprintf(
				"identity %s has several sources that the caller writes (%s): the upstream must prefer the same one, or a caller can be counted under one name and served under another",
				identity.Name, join(written, ", ", Source.String)))
		}
		if identity.Revealed && slices.ContainsFunc(identity.Sources, Source.isCredential) {
			warnings = append(warnings, "identity "+identity.Name+" is revealed and reads Authorization: callers' tokens will show in reports and logs")
		}
	}
	for _, claim := range p.dottedClaims() {
		warnings = append(warnings, fmt.Sprintf(
			"jwt: %s names one claim with a dot in its name: for a nested claim, write [%s]", claim, strings.ReplaceAll(claim, ".", ", ")))
	}
	warnings = append(warnings, claimWarnings("exempt", p.Exempt)...)
	if slices.ContainsFunc(p.ClientIP.TrustedProxies, func(n netip.Prefix) bool { return n.Bits() == 0 }) {
		warnings = append(warnings, "trusted_proxies holds every address, so callers can choose their own with X-Forwarded-For")
	}
	for i := range p.Limits {
		for _, warning := range p.limitWarnings(&p.Limits[i]) {
			warnings = append(warnings, "limit "+p.Limits[i].Name+": "+warning)
		}
	}
	return append(warnings, p.madeUpIdentityWarnings()...)
}

func (p *Policy) madeUpIdentityWarnings() (warnings []string) {
	bounds := slices.DeleteFunc(slices.Clone(p.Limits), func(l Limit) bool { return !l.holdsMadeUpIdentities() })
	if len(bounds) == 0 {
		return []string{"no limit counts by address or for everybody, so a caller with many identities has no bound: add one with by: client_ip"}
	}
	for _, l := range p.Limits {
		if len(callerWritten(l.bySources())) > 0 && !slices.ContainsFunc(bounds, l.mayMeet) {
			warnings = append(warnings, "limit "+l.Name+": no limit counts its requests by address or for everybody, so a caller with many identities has no bound there")
		}
	}
	return warnings
}

// dottedClaims leaves out URLs and URNs, which are usual as the names of claims.
func (p *Policy) dottedClaims() (claims []string) {
	for s := range p.Sources() {
		if s.Kind == FromJWT && len(s.Path) == 1 && strings.Contains(s.Path[0], ".") && !strings.ContainsAny(s.Path[0], "/:") {
			claims = append(claims, s.Path[0])
		}
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

func claimWarnings(privilege string, matches []Match) []string {
	written := callerWritten(claims(matches))
	if len(written) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s rests on %s, which the caller writes: whoever knows the value can claim it", privilege, join(written, ", ", Source.String))}
}

func (p *Policy) limitWarnings(l *Limit) []string {
	warnings := claimWarnings("exempt", l.Exempt)
	if slices.ContainsFunc(l.Match, func(m Match) bool { return len(m.Paths) > 0 && len(m.PathPrefixes) > 0 }) {
		warnings = append(warnings, "a match has path and path_prefix, and both must hold: for either one, write a list of two matches")
	}
	if written := callerWritten(l.bySources()); l.IsBudget() && len(written) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"this budget rests on %s, which the caller writes: each new value gets a new budget, unless unknown values are refused before they cost anything",
			join(written, ", ", Source.String)))
	}
	if l.IsBudget() && !slices.ContainsFunc(p.Limits, func(other Limit) bool { return other.boundsCallsOf(l) }) {
		warnings = append(warnings,
			"this budget has no concurrency limit beside it: each call in flight can overshoot it by what it uses beyond its reservation")
	}
	if !l.IsBudget() && l.Capacity() > 0 && l.Cost.Number > l.Capacity() {
		warnings = append(warnings, "the cost is larger than the limit, so only an override can admit a request")
	}
	if l.Shadow && l.Queue.Limit > 0 {
		warnings = append(warnings, "its queue holds nobody while the limit is in shadow")
	}
	_, bucket := l.Algorithm.(limits.TokenBucket)
	for i, o := range l.Overrides {
		warnings = append(warnings, claimWarnings(fmt.Sprintf("override %d", i+1), o.Match)...)
		if o.tightens(l) && slices.ContainsFunc(o.Match, Match.hasSeveralReadings) {
			warnings = append(warnings, fmt.Sprintf(
				"override %d is stricter than the limit, and a caller can slip past its path or model by spelling that oddly: make it a limit of its own", i+1))
		}
		if bucket && o.Limit != nil && *o.Limit != (Amount{}) && o.Refill == nil {
			warnings = append(warnings, fmt.Sprintf(
				"override %d sets limit and leaves refill as it was: the burst changes, the lasting rate does not", i+1))
		}
	}
	return warnings
}

// tightens reports whether the override's own numbers admit less than the limit's.
func (o Override) tightens(l *Limit) bool {
	fixed := func(a *Amount) bool { return a != nil && a.Source == nil }
	bucket, _ := l.Algorithm.(limits.TokenBucket)
	return fixed(o.Limit) && o.Limit.Number < l.Capacity() || fixed(o.Refill) && o.Refill.Number < bucket.Refill ||
		fixed(o.Cost) && o.Cost.Number > l.Cost.Number && !l.IsBudget()
}

func (m Match) hasSeveralReadings() bool { return len(m.Paths)+len(m.PathPrefixes)+len(m.Models) > 0 }

func (s Source) isCredential() bool {
	return s.Kind == FromBearer || s.Kind == FromHeader && s.Path[0] == "authorization"
}

// claims are the sources by which matches tell who is calling. Method, path, host and model tell what is called.
func claims(matches []Match) (sources []Source) {
	for _, match := range matches {
		for _, header := range match.Headers {
			sources = append(sources, Source{Kind: FromHeader, Path: []string{header.Name}})
		}
		sources = append(sources, match.identitySources()...)
	}
	return sources
}

// callerWritten are the sources that the caller writes, each once.
func callerWritten(sources []Source) (written []Source) {
	for _, source := range sources {
		if !source.Vouched() && !slices.ContainsFunc(written, func(s Source) bool { return s.String() == source.String() }) {
			written = append(written, source)
		}
	}
	return written
}

// holdsMadeUpIdentities reports whether the limit is in force and counts by nothing but the address and the route.
func (l *Limit) holdsMadeUpIdentities() bool {
	return !l.Shadow && !slices.ContainsFunc(l.bySources(), func(s Source) bool { return s.Kind != FromClientIP && s.Kind != FromContext })
}

// boundsCallsOf reports whether l is a concurrency limit that is in force if the budget is, and may meet its requests.
func (l *Limit) boundsCallsOf(budget *Limit) bool {
	if _, slots := l.Algorithm.(limits.Concurrency); !slots || l.Shadow && !budget.Shadow {
		return false
	}
	return l.mayMeet(*budget)
}

func (l *Limit) mayMeet(other Limit) bool {
	return len(l.Match) == 0 || len(other.Match) == 0 || slices.ContainsFunc(l.Match, func(m Match) bool {
		return slices.ContainsFunc(other.Match, m.mayMeet)
	})
}

// mayMeet is false if the matches plainly hold for different requests: by route policy, method or path.
func (m Match) mayMeet(other Match) bool {
	equal := func(a, b string) bool { return a == b }
	return overlap(m.Policies, other.Policies, equal) && overlap(m.Methods, other.Methods, equal) &&
		overlap(slices.Concat(m.Paths, m.PathPrefixes), slices.Concat(other.Paths, other.PathPrefixes), func(a, b string) bool {
			a, _, _ = strings.Cut(strings.ToLower(strings.TrimSuffix(a, "/")), "{")
			b, _, _ = strings.Cut(strings.ToLower(strings.TrimSuffix(b, "/")), "{")
			return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
		})
}

func overlap(as, bs []string, meet func(a, b string) bool) bool {
	return len(as) == 0 || len(bs) == 0 || slices.ContainsFunc(as, func(a string) bool {
		return slices.ContainsFunc(bs, func(b string) bool { return meet(a, b) })
	})
}
