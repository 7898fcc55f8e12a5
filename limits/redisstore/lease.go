package redisstore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

var errDamagedLease = fmt.Errorf("a lease in Redis is damaged: %w", errStrangeData)

// leaseFieldSize is the length of the name of a lease's record.
const leaseFieldSize = 1 + len(store.LeaseID{})

func (l *link) askAbout(op operation, h store.Handle) (answer, error) {
	return l.ask(context.Background(), op, func(r *request) {
		r.bytes(h.ID[:])
		r.bytes(h.Ref[:])
	})
}

func (l *link) renew(h store.Handle) (store.Renewal, error) {
	a, err := l.askAbout(opRenew, h)
	return store.Renewal(a.byte()), err
}

// settle reads the lease, works out its final amounts, and ends it. Of several that race, one finds it still there.
func (l *link) settle(h store.Handle, final func(store.Hold) int64) (*store.Settlement, error) {
	a, err := l.askAbout(opReadLease, h)
	if err != nil || a.byte() == outcomeMissing {
		return nil, err
	}
	field, granted := a.next(leaseFieldSize), a.number()
	settlement, err := readLease(&a.unpacker)
	if err != nil {
		return nil, err
	}
	charges := settlement.Charges
	for i := range charges {
		if c := &charges[i]; c.Counter.Meter.Kind != meter.Slots {
			c.Final = min(max(final(c.Hold), 0), meter.MaxCount)
		}
	}

	a, err = l.ask(context.Background(), opSettle, func(r *request) {
		r.data = append(r.data, field...)
		for i := range charges {
			r.meter(&charges[i].Counter.Meter)
			r.number(charges[i].Final)
		}
	})
	if err != nil || a.byte() == outcomeMissing {
		return nil, err
	}
	settlement.Age = a.now - granted
	for i := range charges {
		charges[i].Used = a.number()
	}
	return settlement, nil
}

// describeLease writes all that a replica needs to settle the lease without knowing its limits.
func describeLease(r *request, t *store.Take) {
	r.text(t.Note)
	for i := range t.Claims {
		if c := t.Claims[i].Counter; c.Leased() {
			r.length(i)
			describeCounter(&r.packer, c, r.seen)
		}
	}
}

// readLease reads a lease's holds, as Lua packed them, and its description.
func readLease(u *unpacker) (*store.Settlement, error) {
	holds := unpacker{rest: u.text()}
	settlement := &store.Settlement{Note: u.text()}
	for holds.more() {
		var h store.Hold
		claim := holds.length()
		id, key := holds.partition()
		holds.number() // the partition's serial number
		h.Key, h.Amount, h.Limit, h.Refill = key, holds.number(), holds.number(), holds.number()
		h.Mark = meter.Mark{At: holds.number(), Level: holds.number()}
		for described := -1; described != claim && !u.short; { // a claim that took nothing has no hold
			described, h.Counter = u.length(), readCounter(u)
		}
		if u.short || holds.short || !h.Counter.Meter.Valid() {
			return nil, errDamagedLease
		}
		h.Counter.ID = id
		settlement.Charges = append(settlement.Charges, store.Charge{Hold: h})
	}
	return settlement, nil
}

func describeCounter(p *packer, c *store.Counter, now int64) {
	p.text(c.Name)
	p.text(c.Unit)
	p.number(int64(c.MaxPartitions))
	p.bool(c.Settled)
	p.bool(c.Shadow)
	p.byte(byte(c.Meter.Kind))
	p.number(c.Meter.Span)
	p.uint16(uint16(c.Meter.Segments))
	if zone := c.Meter.Zone; c.Meter.IsCalendar() {
		p.text(zone.String())
		p.number(now)
		p.number(int64(offsetAt(zone, now)))
	}
}

func readCounter(u *unpacker) *store.Counter {
	c := &store.Counter{Name: u.text(), Unit: u.text(), MaxPartitions: int(u.number()), Settled: u.bool(), Shadow: u.bool()}
	c.Meter = meter.Meter{Kind: meter.Kind(u.byte()), Span: u.number(), Segments: int(u.unsigned(2))}
	if c.Meter.IsCalendar() {
		c.Meter.Zone = findZone(u.text(), u.number(), int(u.number()))
	}
	return c
}

// zones holds the *time.Location of each name that was loaded.
var zones sync.Map

// findZone is the zone of this name, if it had this offset then. Otherwise it is one that [time.FixedZone] made.
func findZone(name string, then int64, offset int) *time.Location {
	known, ok := zones.Load(name)
	if !ok {
		zone, err := time.LoadLocation(name)
		if err != nil {
			zone = time.UTC
		}
		known, _ = zones.LoadOrStore(name, zone)
	}
	if zone := known.(*time.Location); zone.String() == name && offsetAt(zone, then) == offset {
		return zone
	}
	return time.FixedZone(name, offset)
}

func offsetAt(zone *time.Location, micros int64) int {
	_, offset := time.UnixMicro(micros).In(zone).Zone()
	return offset
}
