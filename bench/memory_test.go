package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestMemory(t *testing.T) {
	partitions := sized(1_000_000, 1000)
	heading("Memory and idle CPU at a million partitions",
		"algorithm", "key, bytes", "live bytes each", "resident bytes each", "whole process, MB", "idle, % of a core")
	for _, algorithm := range []string{fixedWindow, tokenBucket} {
		for _, keyLength := range []int{16, 1000} {
			s := startSluice(t, "Sluice", perUserPolicy(algorithm), nil)
			s.request = checks(t, keyLength)
			residentBefore, liveBefore := s.resident(), s.live()
			s.meet(partitions)
			resident, idle, live := s.resident(), s.idleShare(), s.live()
			s.server.AwaitMetric(float64(partitions), "sluice_partitions")
			s.verify()
			s.server.Kill()

			name, _, _ := strings.Cut(algorithm, ":")
			each := func(bytes float64) string { return fmt.Sprintf("%.0f", bytes/float64(partitions)) }
			row(name, strconv.Itoa(keyLength), each(live-liveBefore), each(resident-residentBefore),
				fmt.Sprintf("%.0f", resident/1e6), fmt.Sprintf("%.2f", 100*idle))
		}
	}
}

func (s sluice) resident() float64 { return s.gauge("process_resident_memory_bytes") }

// live is the heap just after a collection.
func (s sluice) live() float64 {
	s.server.Admin("/debug/pprof/heap?gc=1")
	return s.gauge("go_memstats_heap_alloc_bytes")
}

func (s sluice) gauge(name string) float64 {
	value := s.server.Metric(name)
	if value <= 0 {
		s.t.Fatalf("%s is %v", name, value)
	}
	return value
}

// idleShare is the share of a core that the server takes with no calls, over one round of its sweep.
func (s sluice) idleShare() float64 {
	before, began := cpuTime(s.t, s.processes...), time.Now()
	time.Sleep(sized(10*time.Second, time.Millisecond))
	return float64(cpuTime(s.t, s.processes...)-before) / float64(time.Since(began))
}
