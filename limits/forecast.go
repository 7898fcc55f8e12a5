package limits

import (
	"slices"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// demand is what a waiter asks of the limit in whose queue it stands.
type demand struct{ cost, limit int64 }

// retryAfter is the wait to advertise for a refused claim that can fit, if the waiters ahead are served first.
func retryAfter(claim *store.Claim, now int64, ahead []demand, meanHold time.Duration) time.Duration {
	wanted := claim.Need()
	for _, d := range ahead {
		wanted = min(wanted+d.cost, meter.MaxUsed)
	}
	if claim.Counter.Meter.Kind == meter.Slots {
		// When all slots are taken, one comes free every meanHold/Limit.
		missing := max(claim.Held+wanted-claim.Limit, 1)
		estimate := min(float64(meanHold)*float64(missing)/float64(claim.Limit), float64(MaxDuration))
		return max(time.Duration(estimate), time.Millisecond)
	}
	wait := timeToFit(claim, now, ahead)
	if fitsWithoutLeases(claim, wanted) {
		wait = min(wait, max(meanHold, time.Millisecond))
	}
	return max(wait, time.Microsecond)
}

// fitsWithoutLeases reports whether there are open leases, and wanted would fit if they all gave everything back.
func fitsWithoutLeases(claim *store.Claim, wanted int64) bool {
	return claim.Held > 0 && max(claim.Used()-claim.Held, 0)+wanted <= claim.Limit
}

// timeToFit plays the queue forward on a copy of the state, and returns when time alone lets the claim in.
// For slots, which time does not free, it is zero.
func timeToFit(claim *store.Claim, now int64, ahead []demand) time.Duration {
	m, state, at := &claim.Counter.Meter, claim.State, now
	if m.Kind == meter.Slots {
		return 0
	}
	if len(ahead) > 0 {
		state = slices.Clone(state)
	}
	for _, d := range ahead {
		at = min(at+m.Until(state, at, d.limit-d.cost), now+meter.MaxSpan)
		m.Advance(state, at)
		m.Charge(state, at, d.cost, claim.Refill)
	}
	at += m.Until(state, at, claim.Limit-claim.Need())
	return time.Duration(min(at-now, meter.MaxSpan)) * time.Microsecond
}
