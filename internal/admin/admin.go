// Package admin is the admin port: metrics, probes, the JSON API and the status page.
package admin

import (
	"log/slog"
	"net/http"

	"github.com/sluice-limiter/sluice/internal/health"
	"github.com/sluice-limiter/sluice/internal/live"
)

// Config is what the admin port shows, and to whom.
type Config struct {
	Policies *live.Holder
	Warnings *health.Warnings
	Metrics  http.Handler
	Ready    func() bool

	// Token, if set, is needed for all but the metrics and the probes.
	Token string
	// Loopback says that only this machine can reach the port. Otherwise nothing private is served without a Token.
	Loopback bool
	Pprof    bool

	Version string
	// Store says where the counts live, in a word or two. It must hold no password.
	Store string
	Log   *slog.Logger
}

// New returns the handler of the admin port. A policy must be in force.
func New(config Config) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", config.Metrics)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !config.Ready() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	return mux
}
