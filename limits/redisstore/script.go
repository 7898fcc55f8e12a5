package redisstore

import (
	"embed"
	"fmt"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// operation is what a request asks of the script: an index into the list in main.lua.
type operation byte

const (
	opTake operation = iota + 1
	opRenew
	opReadLease
	opSettle
	opReset
	opStats
	opVisit
	opDescribeServer
)

// The outcomes with which the script's answers begin.
const (
	outcomeOK = iota
	outcomeMissing
	outcomeDenied
	outcomeAbandoned
	outcomeNoRoom  // for a lease that is needed
	outcomeNoLease // granted without one
)

//go:embed lua
var luaFiles embed.FS

var script = valkey.NewLuaScript(luaSource("exact", "storage", "meter", "partition", "lease", "take", "upkeep", "main"))

// luaSource joins the constants that Go and Lua share with these files, each of which may use those before it.
func luaSource(files ...string) string {
	var source strings.Builder
	fmt.Fprintf(&source, "local FIXED, SLIDING, SMOOTH, STEPPED, SLOTS = %d, %d, %d, %d, %d\n",
		meter.Fixed, meter.Sliding, meter.Smooth, meter.Stepped, meter.Slots)
	fmt.Fprintf(&source, "local MAX_USED, MAX_LEASES, SETTLE_WITHIN, TOMBSTONE_LIFE = %d, %d, %d, %d\n",
		int64(meter.MaxUsed), store.MaxLeases, int64(store.SettleWithin), store.TombstoneLife)
	fmt.Fprintf(&source, "local UNKNOWN, RENEWED, LAPSED = %d, %d, %d\n", store.Unknown, store.Renewed, store.Lapsed)
	fmt.Fprintf(&source, `local OK, MISSING, DENIED, ABANDONED, NO_ROOM, NO_LEASE = '\%d', '\%d', '\%d', '\%d', '\%d', '\%d'`+"\n",
		outcomeOK, outcomeMissing, outcomeDenied, outcomeAbandoned, outcomeNoRoom, outcomeNoLease)
	for _, name := range files {
		text, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source.Write(text)
	}
	return source.String()
}

// names are what one prefix uses in Redis. The 1 is the version of the stored format.
type names struct {
	keys    []string
	channel string
}

func namesFor(prefix string) names {
	stem := prefix + ":v1:{" + prefix + "}:"
	return names{keys: []string{stem + "state", stem + "timers"}, channel: stem + "released"}
}
