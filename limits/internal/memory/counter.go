package memory

import (
	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
	"github.com/sluice-limiter/sluice/limits/internal/table"
)

// counter is one limit's partitions. It stays until they are all at rest, even if the limit is no longer defined.
type counter struct {
	spec           *store.Counter // as of the last Take
	used, overflow states
	held           *table.Table // what open leases hold of each partition or bucket
	heldBuckets    int
	heldInAll      int64
}

// states is a table of meter states, and how far it has been swept.
type states struct {
	*table.Table
	cursor int
}

func (s *Store) counter(spec *store.Counter) *counter {
	c := s.counters[spec.ID]
	if c == nil {
		words := spec.Meter.Words()
		c = &counter{spec: spec, used: states{Table: table.New(words)}, overflow: states{Table: table.New(words)}, held: table.New(1)}
		s.counters[spec.ID] = c
	}
	return c
}

func (c *counter) hasState() bool { return c.spec.Meter.Kind != meter.Slots }

func (c *counter) states(key store.Key) *states {
	if key.IsOverflow() {
		return &c.overflow
	}
	return &c.used
}

func (c *counter) partitions() int {
	if c.hasState() {
		return c.used.Len()
	}
	return c.held.Len() - c.heldBuckets
}

func (c *counter) heldBy(key store.Key) int64 {
	if c.heldInAll == 0 {
		return 0
	}
	if row := c.held.Find(key); row != nil {
		return row[0]
	}
	return 0
}

// hold adds amount, which may be negative, to what is held of a partition.
func (c *counter) hold(key store.Key, amount int64) {
	rows := c.held.Len()
	row := c.held.Ensure(key)
	if row[0] += amount; row[0] == 0 {
		c.held.Delete(key)
	}
	if key.IsOverflow() {
		c.heldBuckets += c.held.Len() - rows
	}
	c.heldInAll += amount
}
