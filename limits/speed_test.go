package limits_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-limiter/sluice/limits"
)

// BenchmarkAllow sets one key beside many in random order. The difference is what the table's cache misses cost.
func BenchmarkAllow(b *testing.B) {
	for _, keys := range []uint64{1, 100_000} {
		b.Run(fmt.Sprintf("keys=%d", keys), func(b *testing.B) {
			limiter := limits.New(limits.Options{})
			counter, err := limiter.Define(limits.Limit{Name: "a", Algorithm: limits.FixedWindow{Limit: limits.MaxCount, Window: time.Hour}})
			if err != nil {
				b.Fatal(err)
			}
			partition, random := make([]byte, 16), rand.NewPCG(1, 2)
			request := limits.Request{Claims: []limits.Claim{counter.Claim(partition)}}
			for ctx := b.Context(); b.Loop(); {
				binary.LittleEndian.PutUint64(partition, random.Uint64()%keys)
				if decision, err := limiter.Allow(ctx, &request); err != nil || !decision.Allowed {
					b.Fatal(decision, err)
				}
			}
		})
	}
}
