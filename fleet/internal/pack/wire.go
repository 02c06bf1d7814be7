package pack

import (
	"encoding/binary"
	"reflect"
)

func appendBool(to []byte, b bool) []byte {
	if b {
		return append(to, 1)
	}
	return append(to, 0)
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// appendLength tells a nil slice or map from an empty one, as JSON does.
func appendLength(to []byte, v reflect.Value) []byte {
	if v.IsNil() {
		return append(to, 0)
	}
	return binary.AppendUvarint(to, uint64(v.Len())+1)
}

// A reader that has met damage reads only zeros, so its callers need not check.
type reader struct {
	rest    string
	damaged bool
}

func (r *reader) fail() { *r = reader{damaged: true} }

func (r *reader) number() (n uint64) {
	for i := range min(len(r.rest), binary.MaxVarintLen64) {
		b := r.rest[i]
		if n |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.fail()
	return 0
}

// bounded refuses a count of things that cannot all follow. Each takes a byte at least.
func (r *reader) bounded(n uint64) int {
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) text() (text string) {
	n := r.bounded(r.number())
	text, r.rest = r.rest[:n], r.rest[n:]
	return text
}

func (r *reader) length() (_ int, there bool) {
	if n := r.number(); n > 0 {
		return r.bounded(n - 1), true
	}
	return 0, false
}
