package envoy

import "time"

// Options say where things run. The zero value is a sidecar: Envoy on 127.0.0.1:10000, in front of 127.0.0.1:8080,
// asking Sluice on 127.0.0.1:9001. File names are those that Envoy will see, and are not opened here.
type Options struct {
	// Listen is the IP:PORT that callers connect to. ":PORT" is every IPv4 address.
	Listen string
	// Admin is the IP:PORT of Envoy's admin interface. If it is empty there is none.
	Admin string

	// Upstream is HOST:PORT, unix:PATH, or an http:// or https:// URL without a path. For https, Envoy verifies the
	// certificate and rewrites the Host header.
	Upstream string
	// UpstreamCA is the file of authorities for an https upstream. The default is the system's in Envoy's own image.
	UpstreamCA string
	// UpstreamHTTP2 sends every request over HTTP/2. Otherwise only gRPC calls go so, and the rest over HTTP/1.1.
	UpstreamHTTP2 bool

	// Sluice lists the replicas, each as HOST:PORT or unix:PATH. A name stands for all the addresses that it resolves to.
	Sluice []string
	// SluiceCA turns on TLS towards Sluice, whose certificate must come from an authority in this file.
	SluiceCA string
	// SluiceName is the name in Sluice's certificate. The default is any of the hosts in Sluice.
	SluiceName string
	// SluiceCert and SluiceKey are the files of the client certificate that Envoy shows to Sluice.
	SluiceCert, SluiceKey string
	// OnSluiceFailure is what happens to a request that Sluice does not answer.
	OnSluiceFailure FailureMode

	// MaxBodyBytes is the largest request body, if the policy needs bodies. The default is 8 MiB.
	MaxBodyBytes int64

	// CheckTimeout is how long Envoy waits for Sluice. The default is the policy's longest wait and a second more.
	CheckTimeout time.Duration
	// RequestTimeout is how long a caller may take to send a request, unless the reply has begun. The default is 30 minutes.
	RequestTimeout time.Duration
	// IdleTimeout ends a request on which nothing moves either way. The default is 10 minutes.
	IdleTimeout time.Duration
	// MaxStreamDuration ends any request. The default is 24 hours.
	MaxStreamDuration time.Duration
}

// FailureMode is what Envoy does with a request that Sluice does not answer. The zero value is FailAuto.
type FailureMode string

// The failure modes.
const (
	FailAuto  FailureMode = "auto"  // FailDeny if the policy enforces a budget, and otherwise FailAllow
	FailAllow FailureMode = "allow" // let it through, uncounted
	FailDeny  FailureMode = "deny"  // answer 503
)

const (
	defaultListen     = "127.0.0.1:10000"
	defaultUpstream   = "127.0.0.1:8080"
	defaultSluice     = "127.0.0.1:9001"
	defaultUpstreamCA = "/etc/ssl/certs/ca-certificates.crt"

	defaultMaxBodyBytes = 8 << 20
	largestBody         = 1 << 30 // as for sluice serve

	// checkMargin is what a Check may take beyond its wait, so that a busy machine or a stalled store ends in Sluice's
	// own answer and not in the failure mode.
	checkMargin              = time.Second
	defaultRequestTimeout    = 30 * time.Minute
	defaultIdleTimeout       = 10 * time.Minute // as long as the LLM providers' SDKs wait for a reply
	defaultMaxStreamDuration = 24 * time.Hour

	longestFlushInterval = 10 * time.Second
)
