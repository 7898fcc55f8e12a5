package policy

// Identity is one way to name a caller: the first of its sources that is present. A source that stands in by directly
// is an Identity with that one source, named as the file spells it, such as "client_ip" or "header:x-api-key".
type Identity struct {
	Name     string
	Sources  []Source
	Revealed bool
}

// Source is a place in the request that holds a value.
type Source struct {
	Kind SourceKind
	// Path is the argument: one name (a header's in lower case), a claim's path, or a metadata namespace and keys.
	Path []string
}

// SourceKind is a source's key in the file.
type SourceKind string

// The sources that the caller writes.
const (
	FromHeader    SourceKind = "header"
	FromQuery     SourceKind = "query"
	FromCookie    SourceKind = "cookie"
	FromBearer    SourceKind = "bearer"
	FromHost      SourceKind = "host"
	FromMethod    SourceKind = "method"
	FromPath      SourceKind = "path"
	FromPathParam SourceKind = "path_param"
	FromModel     SourceKind = "model"
)

// The sources that Envoy vouches for.
const (
	FromClientIP  SourceKind = "client_ip"
	FromPrincipal SourceKind = "principal"
	FromContext   SourceKind = "context"
	FromMetadata  SourceKind = "metadata"
	FromJWT       SourceKind = "jwt"
)

// JWTNamespace is the dynamic metadata in which Envoy's jwt_authn filter leaves verified payloads.
const JWTNamespace = "envoy.filters.http.jwt_authn"

// Vouched reports whether the value comes from Envoy, so that the caller cannot choose it.
func (s Source) Vouched() bool {
	switch s.Kind {
	case FromClientIP, FromPrincipal, FromContext, FromMetadata, FromJWT:
		return true
	default:
		return false
	}
}
