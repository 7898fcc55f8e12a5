package extauthz

import (
	"sync"
	"time"

	"github.com/sluice-limiter/sluice/limits"
)

// tally counts a decision for the metrics and the operator's views. A limit that had room for a request that another
// denied counts nothing, as it was charged nothing.
func (s *Service) tally(c *call, d *limits.Decision) {
	if d.Allowed {
		s.config.Metrics.Allowed.Inc()
	} else {
		s.config.Metrics.Denied.Inc()
	}
	for i := range d.Results {
		result, limit := &d.Results[i], c.claimed[i]
		switch {
		case result.Refused && limit.Shadow:
			limit.Tally.ShadowDenied.Add(1)
		case result.Refused:
			limit.Tally.Denied.Add(1)
		case d.Allowed:
			limit.Tally.Allowed.Add(1)
		default:
			continue
		}
		if result.Overflow {
			limit.Tally.Overflowed.Add(1)
		}
		limit.Tally.Top.Record(result.Fingerprint, limit.applied.Cost, result.Refused, func(dst []byte) []byte {
			return c.matched.AppendLabel(dst, limit.applied)
		})
		if result.Refused && s.config.LogDenials {
			s.logDenial(c, limit, result)
		}
	}
}

func (s *Service) logDenial(c *call, limit claimed, result *limits.Result) {
	if skipped, ok := s.denials.admit(time.Now()); ok {
		s.config.Log.Info("Denied.", "limit", limit.Name, "caller", string(c.matched.AppendLabel(nil, limit.applied)),
			"shadow", limit.Shadow, "retry_after", result.RetryAfter.String(), "skipped", skipped)
	}
}

// sampler admits the first few events of each second.
type sampler struct {
	mu                sync.Mutex
	second            int64
	admitted, skipped int
}

const samplesPerSecond = 10

// admit also says how many were skipped since the last one that it admitted.
func (s *sampler) admit(now time.Time) (skipped int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Unix() != s.second {
		s.second, s.admitted = now.Unix(), 0
	}
	if s.admitted == samplesPerSecond {
		s.skipped++
		return 0, false
	}
	skipped = s.skipped
	s.admitted, s.skipped = s.admitted+1, 0
	return skipped, true
}
