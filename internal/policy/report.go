package policy

import (
	"fmt"
	"net/netip"
	"strings"
)

// Report is the whole policy in plain words, with every default filled in, and then its warnings.
func (p *Policy) Report() string {
	var paragraphs []string
	for _, l := range p.Limits {
		paragraphs = append(paragraphs, l.Name+": "+l.Describe()+"\n  "+strings.Join(l.Details(), "\n  "))
	}
	paragraphs = append(paragraphs, strings.Join(p.settings(), "\n"))
	if warnings := p.Warnings(); len(warnings) > 0 {
		paragraphs = append(paragraphs, "warning: "+strings.Join(warnings, "\nwarning: "))
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}

func (p *Policy) settings() (lines []string) {
	for _, identity := range p.Identities {
		line := "identity " + identity.Name + ": " + join(identity.Sources, ", else ", Source.String)
		if identity.Revealed {
			line += " (revealed)"
		}
		lines = append(lines, line)
	}
	if len(p.Exempt) > 0 {
		lines = append(lines, "exempt from every limit: "+DescribeMatches(p.Exempt))
	}
	for _, price := range p.Prices {
		lines = append(lines, fmt.Sprintf("price of %s per million tokens: input %s, cached input %s, cache write %s, output %s", price.Model,
			FormatMoney(price.Input), FormatMoney(price.CachedInput), FormatMoney(price.CacheWrite), FormatMoney(price.Output)))
	}
	return append(lines, "client address: "+p.ClientIP.describe(), "reply headers: "+string(p.Headers))
}

func (c ClientIP) describe() string {
	origin := "the connection's, X-Forwarded-For is ignored"
	if len(c.TrustedProxies) > 0 {
		origin = "from X-Forwarded-For, behind proxies in " + join(c.TrustedProxies, ", ", netip.Prefix.String)
	} else if c.TrustedHops > 0 {
		origin = "from X-Forwarded-For, behind " + plural(int64(c.TrustedHops), "hops")
	}
	return fmt.Sprintf("%s; IPv6 by /%d", origin, c.IPv6Prefix)
}
