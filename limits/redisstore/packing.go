package redisstore

import (
	"encoding/binary"
	"math"

	"github.com/sluice-limiter/sluice/limits/internal/store"
)

// packer writes what Lua's struct library reads. All is big-endian, and a number is a double, as Lua has no other.
type packer struct{ data []byte }

func (p *packer) byte(b byte)     { p.data = append(p.data, b) }
func (p *packer) bytes(b []byte)  { p.data = append(p.data, b...) }
func (p *packer) uint16(n uint16) { p.data = binary.BigEndian.AppendUint16(p.data, n) }
func (p *packer) uint64(n uint64) { p.data = binary.BigEndian.AppendUint64(p.data, n) }
func (p *packer) length(n int)    { p.data = binary.BigEndian.AppendUint32(p.data, uint32(n)) }
func (p *packer) number(n int64)  { p.uint64(math.Float64bits(float64(n))) }

func (p *packer) bool(b bool) {
	if b {
		p.byte(1)
	} else {
		p.byte(0)
	}
}

func (p *packer) text(s string) {
	p.length(len(s))
	p.data = append(p.data, s...)
}

// partition writes the name of a partition's record.
func (p *packer) partition(id store.CounterID, key store.Key) {
	p.byte('p')
	p.uint64(uint64(id))
	p.uint64(key.Hi)
	p.uint64(key.Lo)
}

// unpacker reads what a packer or Lua wrote. Past the end it reads zeros, and notes that it was cut short.
type unpacker struct {
	rest  string
	short bool
}

func (u *unpacker) next(size int) string {
	if size < 0 || size > len(u.rest) {
		u.rest, u.short = "", true
		return ""
	}
	part := u.rest[:size]
	u.rest = u.rest[size:]
	return part
}

func (u *unpacker) unsigned(size int) (n uint64) {
	for _, b := range []byte(u.next(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (u *unpacker) more() bool    { return u.rest != "" }
func (u *unpacker) byte() byte    { return byte(u.unsigned(1)) }
func (u *unpacker) bool() bool    { return u.byte() == 1 }
func (u *unpacker) length() int   { return int(u.unsigned(4)) }
func (u *unpacker) number() int64 { return int64(math.Float64frombits(u.unsigned(8))) }
func (u *unpacker) text() string  { return u.next(u.length()) }

func (u *unpacker) partition() (store.CounterID, store.Key) {
	u.byte()
	return store.CounterID(u.unsigned(8)), store.Key{Hi: u.unsigned(8), Lo: u.unsigned(8)}
}
