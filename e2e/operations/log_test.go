package operations

import (
	"strings"
	"testing"
	"time"
)

func TestDenialsAreNotLoggedUnlessAsked(t *testing.T) {
	t.Parallel()
	s := serve(t, hourly(1))
	s.admits("alice", 5, 1)
	lacks(t, s.Log(), "Denied")
}

func TestTheDenialLogIsSampledAndMasked(t *testing.T) {
	t.Parallel()
	const denials = 500
	s := serve(t, hourly(1), "--log-denials", "--log-format", "json")
	began := time.Now()
	s.admits(secretKey, denials, 1)
	seconds := int(time.Now().Unix()-began.Unix()) + 1
	time.Sleep(time.Second) // so that the last one is logged, and tells of those skipped before it
	s.admits(secretKey, 1, 0)

	type record struct {
		Msg, Limit, Caller string
		Skipped            int
	}
	logged, skipped := 0, 0
	for line := range strings.Lines(s.Log()) {
		if r := decode[record](t, line); r.Msg == "Denied." {
			equal(t, "who", r.Limit+" "+r.Caller, "hourly user=sk-…mnop")
			logged, skipped = logged+1, skipped+r.Skipped
		}
	}
	equal(t, "logged and skipped", logged+skipped, denials)
	if logged > 10*seconds+1 {
		t.Errorf("%d denials logged in %d seconds", logged, seconds)
	}
	lacks(t, s.Log(), secretKey[8:20])
}
