package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// cluster is a set of servers, and how Envoy talks to them.
type cluster struct {
	Name      string
	Addresses []address
	HTTP2     bool
	TLS       *clientTLS
	// OneHost takes a name's addresses as one server. A provider's names keep changing theirs, and Envoy would drop
	// its connections each time.
	OneHost bool
}

// Resolved reports whether Envoy must look the addresses up.
func (c cluster) Resolved() bool { return slices.ContainsFunc(c.Addresses, address.isName) }

// Named returns the same servers as a cluster of another name.
func (c cluster) Named(name string) cluster {
	c.Name = name
	return c
}

type clientTLS struct {
	CA, Cert, Key string
	SNI           string
	Peers         []peerName // the server's certificate must have one of them
}

type peerName struct{ Type, Name string }

func (t *clientTLS) expect(host string) {
	peer := peerName{"IP_ADDRESS", host}
	if !isIP(host) {
		peer = peerName{"DNS", strings.TrimSuffix(host, ".")}
		t.SNI = cmp.Or(t.SNI, peer.Name)
	}
	if !slices.Contains(t.Peers, peer) {
		t.Peers = append(t.Peers, peer)
	}
}

func (c *config) setUpstream(o Options) error {
	target, httpsHost, err := parseUpstream(cmp.Or(o.Upstream, defaultUpstream))
	if err != nil {
		return fmt.Errorf("the upstream: %w", err)
	}
	c.Upstream = cluster{Name: "upstream", Addresses: []address{target}, HTTP2: o.UpstreamHTTP2}
	if httpsHost != "" {
		c.HostRewrite, c.Upstream.OneHost = httpsHost, true
		c.Upstream.TLS = &clientTLS{CA: cmp.Or(o.UpstreamCA, defaultUpstreamCA)}
		c.Upstream.TLS.expect(target.Host)
	} else if o.UpstreamCA != "" {
		return errors.New("an upstream CA needs an https:// upstream")
	}
	c.GRPC = c.Upstream
	if !c.GRPC.HTTP2 {
		c.GRPC.Name, c.GRPC.HTTP2 = "upstream_grpc", true
	}
	return nil
}

// parseUpstream also returns the Host header that an https upstream expects, and "" for any other.
func parseUpstream(text string) (target address, httpsHost string, err error) {
	if strings.HasPrefix(text, "unix:") || !strings.Contains(text, "://") {
		target, err = parseAddress(text)
		return target, "", err
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return address{}, "", errors.New("a URL must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return address{}, "", fmt.Errorf("give only %s://%s, since callers' paths and credentials are passed on as they came", u.Scheme, u.Host)
	}
	port := "80"
	if u.Scheme == "https" {
		port, httpsHost = "443", u.Host
	}
	target, err = parseAddress(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)))
	return target, httpsHost, err
}

func (c *config) setSluice(o Options) error {
	c.Sluice = cluster{Name: "sluice", HTTP2: true}
	replicas := o.Sluice
	if len(replicas) == 0 {
		replicas = []string{defaultSluice}
	}
	for _, text := range replicas {
		replica, err := parseAddress(text)
		if err != nil {
			return fmt.Errorf("the address of Sluice: %w", err)
		}
		c.Sluice.Addresses = append(c.Sluice.Addresses, replica)
	}
	if c.Sluice.Resolved() && slices.ContainsFunc(c.Sluice.Addresses, address.isSocket) {
		return errors.New("the addresses of Sluice cannot mix unix:PATH with host names")
	}
	return c.setSluiceTLS(o)
}

func (c *config) setSluiceTLS(o Options) error {
	switch {
	case o.SluiceCA == "" && o.SluiceName+o.SluiceCert+o.SluiceKey != "":
		return errors.New("TLS towards Sluice needs the CA that its certificate comes from")
	case o.SluiceCA == "":
		return nil
	case (o.SluiceCert == "") != (o.SluiceKey == ""):
		return errors.New("a client certificate for Sluice needs both the certificate and its key")
	}
	c.Sluice.TLS = &clientTLS{CA: o.SluiceCA, Cert: o.SluiceCert, Key: o.SluiceKey}
	for _, replica := range c.Sluice.Addresses {
		name := cmp.Or(o.SluiceName, replica.Host)
		if name == "" {
			return errors.New("TLS over unix:PATH needs the name in Sluice's certificate")
		}
		c.Sluice.TLS.expect(name)
	}
	return nil
}
