package memory

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/sluice-limiter/sluice/limits/internal/meter"
	"github.com/sluice-limiter/sluice/limits/internal/store"
)

var errDamaged = errors.New("the saved state is damaged")

// Load fills a store that has not been used yet from a snapshot. After an error the store is unchanged.
func (s *Store) Load(snapshot []byte) error {
	stream, err := openSnapshot(snapshot)
	if err != nil {
		return err
	}
	loaded := loader{Store: NewWithClock(s.clock), specs: map[savedCounter]*store.Counter{}}
	decoder := gob.NewDecoder(bytes.NewReader(stream))
	for {
		var p part
		if err := decoder.Decode(&p); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		if !loaded.rows(p.Counter, p.Rows) || !loaded.leaseBatch(p.Leases) || !within(p.Now, meter.MaxTime) {
			return fmt.Errorf("%w: it holds an impossible value", errDamaged)
		}
		if p.Secret != nil {
			s.catchUp(s.lock(), p.Now)
			s.secret, s.counters, s.leases = *p.Secret, loaded.counters, loaded.leases
			s.unlock()
			return nil
		}
	}
}

// openSnapshot checks the version and the checksum, and returns the stream between them.
func openSnapshot(snapshot []byte) ([]byte, error) {
	line, rest, _ := bytes.Cut(snapshot, []byte("\n"))
	number, named := bytes.CutPrefix(line, []byte(snapshotName))
	version, err := strconv.Atoi(string(number))
	switch {
	case !named || err != nil || version < 1 || len(rest) < crc32.Size:
		return nil, fmt.Errorf("%w, or is not Sluice's", errDamaged)
	case version > snapshotVersion:
		return nil, fmt.Errorf("the saved state is from a newer release: it has format %d, and this one reads up to %d", version, snapshotVersion)
	}
	summed := len(snapshot) - crc32.Size
	if crc32.ChecksumIEEE(snapshot[:summed]) != binary.BigEndian.Uint32(snapshot[summed:]) {
		return nil, fmt.Errorf("%w: its checksum does not match", errDamaged)
	}
	return rest[:len(rest)-crc32.Size], nil
}

// loader adds parts to a store. Its methods report whether the values were possible ones.
type loader struct {
	*Store
	specs map[savedCounter]*store.Counter
}

func (l loader) spec(saved savedCounter) (*store.Counter, bool) {
	if spec := l.specs[saved]; spec != nil {
		return spec, true
	}
	spec := saved.restore()
	l.specs[saved] = spec
	// Rows are found by the ID, so it must promise their shape.
	return spec, spec.Meter.Valid() && spec.ID == store.NewCounterID(spec.Name, spec.Unit, spec.Meter) &&
		(spec.Meter.Kind != meter.Slots || !spec.Settled)
}

func (l loader) rows(saved *savedCounter, rows []int64) bool {
	if saved == nil {
		return true
	}
	spec, ok := l.spec(*saved)
	if !ok {
		return false
	}
	c := l.counter(spec)
	for row := range slices.Chunk(rows, 2+spec.Meter.Words()) {
		if len(row) < 2 || !spec.Meter.ValidState(row[2:]) {
			return false
		}
		// A row that moved during the save is there twice, and the later is the newer.
		key := store.Key{Hi: uint64(row[0]), Lo: uint64(row[1])}
		copy(c.states(key).Ensure(key), row[2:])
	}
	return true
}

func (l loader) leaseBatch(batch []savedLease) bool {
	for _, saved := range batch {
		if !within(saved.Granted, meter.MaxTime) || !within(saved.Term, meter.MaxSpan) || l.leases.byID[saved.ID] != nil {
			return false
		}
		restored := &lease{
			id: saved.ID, ref: saved.Ref, note: saved.Note,
			granted: saved.Granted, term: saved.Term, end: saved.End, lapsed: saved.Lapsed,
		}
		for _, h := range saved.Holds {
			spec, ok := l.spec(h.Counter)
			if !ok || h.Amount < 1 || h.Amount > meter.MaxCount || h.Open && saved.Lapsed ||
				!within(h.Refill, meter.MaxCount) || spec.Meter.IsBucket() && h.Refill == 0 {
				return false
			}
			key, mark := store.Key{Hi: h.KeyHi, Lo: h.KeyLo}, meter.Mark{At: h.MarkAt, Level: h.MarkLevel}
			restored.holds = append(restored.holds, hold{
				Hold: store.Hold{Counter: spec, Key: key, Amount: h.Amount, Limit: h.Limit, Refill: h.Refill, Mark: mark},
				open: h.Open,
			})
			if h.Open {
				l.counter(spec).hold(key, h.Amount)
			}
		}
		l.leases.add(restored)
	}
	return true
}

func within(n, most int64) bool { return n >= 0 && n <= most }
