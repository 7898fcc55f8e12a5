package envoy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// address is a host and port, or the path of a Unix socket.
type address struct {
	Host string
	Port uint16
	Path string
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

// parseAddress reads HOST:PORT or unix:PATH, as something to connect to.
func parseAddress(text string) (address, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		path = strings.TrimPrefix(path, "//")
		if path == "" {
			return address{}, fmt.Errorf("%q has no path", text)
		}
		return address{Path: path}, nil
	}
	a, ok := splitAddress(text)
	if !ok || a.Port == 0 || !isIP(a.Host) && !hostName.MatchString(a.Host) {
		return address{}, fmt.Errorf("%q is neither HOST:PORT nor unix:PATH", text)
	}
	return a, nil
}

// parseListener reads IP:PORT or :PORT. Envoy resolves no names for a listener.
func parseListener(text string) (address, error) {
	a, ok := splitAddress(text)
	a.Host = cmp.Or(a.Host, "0.0.0.0")
	if !ok || !isIP(a.Host) {
		return address{}, fmt.Errorf("%q is not IP:PORT, such as 127.0.0.1:10000", text)
	}
	return a, nil
}

func splitAddress(text string) (address, bool) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		return address{}, false
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	return address{Host: host, Port: uint16(port)}, err == nil
}

// hears reports whether a connection to the target plainly ends at a listener on a.
func (a address) hears(target address) bool {
	own, _ := netip.ParseAddr(a.Host)
	ip, _ := netip.ParseAddr(strings.Replace(target.Host, "localhost", "127.0.0.1", 1))
	return a.Port == target.Port && ip.IsValid() && (own == ip || own.IsUnspecified() && ip.IsLoopback() && own.Is4() == ip.Is4())
}

func (a address) isSocket() bool { return a.Path != "" }

func (a address) isName() bool { return !a.isSocket() && !isIP(a.Host) }

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
