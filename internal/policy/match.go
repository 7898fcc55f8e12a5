package policy

import "net/netip"

// Match selects requests. Every field that is set must hold, by any one of its values.
type Match struct {
	Policies     []string
	Methods      []string // in upper case
	Hosts        []string // in lower case, without a port; * stands for any text
	Paths        []string // start with a slash; {name} stands for one segment
	PathPrefixes []string // likewise
	Headers      []HeaderMatch
	Identities   []IdentityMatch
	CIDRs        []netip.Prefix
	Models       []string // * stands for any text
}

// HeaderMatch holds if the header, named in lower case, fits one of the patterns, in which * stands for any text.
type HeaderMatch struct {
	Name     string
	Patterns []string
}

// IdentityMatch holds if the identity fits one of the patterns, in which * stands for any text.
type IdentityMatch struct {
	Identity Identity
	Patterns []string
}
