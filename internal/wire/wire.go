// Package wire reads and writes the fields of afresh's stored formats: varints, and bytes behind their length.
package wire

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"
)

// ErrDamaged means that the bytes end before their fields do.
var ErrDamaged = errors.New("the record is damaged")

// AppendInt appends a signed varint.
func AppendInt[N ~int | ~int64](b []byte, n N) []byte { return binary.AppendVarint(b, int64(n)) }

// AppendFixed appends eight bytes, for numbers that are rarely small.
func AppendFixed[N ~int64 | ~uint64](b []byte, n N) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(n))
}

// AppendTime appends a time to the nanosecond, or one byte for the zero time.
func AppendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, 0)
	}
	return AppendInt(b, t.UnixNano())
}

// AppendBytes appends a length and that many bytes.
func AppendBytes[S ~string | ~[]byte](b []byte, s S) []byte {
	return append(AppendInt(b, len(s)), s...)
}

// A Reader takes fields off the front of some bytes. After a fault it returns zeros, and Err reports it.
type Reader struct {
	rest    []byte
	damaged bool
}

// NewReader returns a Reader whose Bytes point into b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Count reads a number from 0 to limit.
func (r *Reader) Count(limit int) int {
	n := r.Int()
	if n < 0 || n > int64(limit) {
		r.fail()
		return 0
	}
	return int(n)
}

// Fixed reads what AppendFixed wrote.
func (r *Reader) Fixed() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Time reads what AppendTime wrote.
func (r *Reader) Time() time.Time {
	if n := r.Int(); n != 0 {
		return time.Unix(0, n)
	}
	return time.Time{}
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.take(r.Count(len(r.rest))) }

// Text is Bytes as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// More reports whether any bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns ErrDamaged if any read failed.
func (r *Reader) Err() error {
	if r.damaged {
		return ErrDamaged
	}
	return nil
}

func (r *Reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail()
		return nil
	}
	if n == 0 {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *Reader) fail() { r.rest, r.damaged = nil, true }

// attribute is the shape of afresh.Attribute, which this package cannot import.
type attribute = struct{ Type, Value string }

// AppendAttributes appends a message's attributes, in the order of their names.
func AppendAttributes[M ~map[string]A, A ~attribute](b []byte, attributes M) []byte {
	b = AppendInt(b, len(attributes))
	if len(attributes) == 0 {
		return b
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		a := attribute(attributes[name])
		b = AppendBytes(AppendBytes(AppendBytes(b, name), a.Type), a.Value)
	}
	return b
}

// Attributes reads what AppendAttributes wrote. It returns nil for none.
func Attributes[M ~map[string]A, A ~attribute](r *Reader) M {
	n := r.Count(len(r.rest) / 3)
	if n == 0 {
		return nil
	}
	attributes := make(M, n)
	for range n {
		name := r.Text()
		attributes[name] = A{Type: r.Text(), Value: r.Text()}
	}
	return attributes
}
