// Package pack writes plain Go values in a form that is many times quicker to read than JSON.
//
// The form has no names and no versions, so it is only for caches: what one
// program packed, another may unpack only if its [Codec.Layout] is the same.
// encoding/gob would not do. It loses pointers to zero, and the fields of
// embedded structs whose types are not exported.
package pack

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

// ErrDamaged is the error for a text that the codec did not pack.
var ErrDamaged = errors.New("the packed value is damaged")

// A Codec packs values of one type. It keeps the fields that encoding/json can set.
type Codec[T any] struct {
	// Layout describes the type, down to its last field.
	Layout string
	coder  coder
}

// For returns the codec of a type. It panics if that has an interface, or anything else that
// is no plain data. The type must not contain itself.
func For[T any]() Codec[T] {
	var layout strings.Builder
	c := coderOf(reflect.TypeFor[T](), &layout)
	return Codec[T]{layout.String(), c}
}

// Append packs a value.
func (c Codec[T]) Append(to []byte, value *T) []byte {
	return c.coder.put(to, reflect.ValueOf(value).Elem())
}

// Unpack returns the value that was packed. Its strings are parts of packed, and so keep all of that in memory.
func (c Codec[T]) Unpack(packed string) (value T, _ error) {
	err := c.UnpackInto(&value, packed)
	return value, err
}

// UnpackInto is Unpack into a value that is zero. It may have pointers to zero where
// the packed one has pointers: those are kept, which saves allocating them.
func (c Codec[T]) UnpackInto(value *T, packed string) error {
	r := reader{rest: packed}
	if c.coder.get(&r, reflect.ValueOf(value).Elem()); r.damaged || r.rest != "" {
		return ErrDamaged
	}
	return nil
}

// A coder takes values that are addressable. get takes one that is zero.
type coder struct {
	put func([]byte, reflect.Value) []byte
	get func(*reader, reflect.Value)
}

func coderOf(t reflect.Type, layout *strings.Builder) coder {
	fmt.Fprintf(layout, "%v %v(", t, t.Kind())
	defer layout.WriteString(")")
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[time.Time]():
		return timeCoder
	case t.Kind() == reflect.String:
		return coder{
			func(to []byte, v reflect.Value) []byte { return appendText(to, v.String()) },
			func(r *reader, v reflect.Value) { v.SetString(r.text()) },
		}
	case t.Kind() == reflect.Bool:
		return coder{
			func(to []byte, v reflect.Value) []byte { return appendBool(to, v.Bool()) },
			func(r *reader, v reflect.Value) { v.SetBool(r.number() == 1) },
		}
	case zero.CanInt():
		return coder{
			func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, uint64(v.Int())) },
			func(r *reader, v reflect.Value) { v.SetInt(int64(r.number())) },
		}
	case zero.CanUint():
		return coder{
			func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, v.Uint()) },
			func(r *reader, v reflect.Value) { v.SetUint(r.number()) },
		}
	case zero.CanFloat():
		return coder{
			func(to []byte, v reflect.Value) []byte { return binary.AppendUvarint(to, math.Float64bits(v.Float())) },
			func(r *reader, v reflect.Value) { v.SetFloat(math.Float64frombits(r.number())) },
		}
	case t.Kind() == reflect.Pointer:
		return pointerCoder(t, coderOf(t.Elem(), layout))
	case t.Kind() == reflect.Slice:
		return sliceCoder(t, coderOf(t.Elem(), layout))
	case t.Kind() == reflect.Map:
		return mapCoder(t, coderOf(t.Key(), layout), coderOf(t.Elem(), layout))
	case t.Kind() == reflect.Struct:
		return structCoder(t, layout)
	}
	panic(fmt.Sprintf("pack: a %v is not plain data", t))
}

var timeCoder = coder{
	func(to []byte, v reflect.Value) []byte {
		t := v.Addr().Interface().(*time.Time)
		_, offset := t.Zone()
		for _, n := range []int64{t.Unix(), int64(t.Nanosecond()), int64(offset)} {
			to = binary.AppendUvarint(to, uint64(n))
		}
		return to
	},
	func(r *reader, v reflect.Value) {
		t := time.Unix(int64(r.number()), int64(r.number())).UTC()
		if offset := int64(r.number()); offset != 0 {
			t = t.In(time.FixedZone("", int(offset)))
		}
		*v.Addr().Interface().(*time.Time) = t
	},
}

func pointerCoder(t reflect.Type, elem coder) coder {
	return coder{
		func(to []byte, v reflect.Value) []byte {
			if to = appendBool(to, !v.IsNil()); v.IsNil() {
				return to
			}
			return elem.put(to, v.Elem())
		},
		func(r *reader, v reflect.Value) {
			if r.number() != 1 {
				return
			}
			if v.IsNil() {
				v.Set(reflect.New(t.Elem()))
			}
			elem.get(r, v.Elem())
		},
	}
}

func sliceCoder(t reflect.Type, elem coder) coder {
	return coder{
		func(to []byte, v reflect.Value) []byte {
			to = appendLength(to, v)
			for i := range v.Len() {
				to = elem.put(to, v.Index(i))
			}
			return to
		},
		func(r *reader, v reflect.Value) {
			if n, there := r.length(); there {
				v.Set(reflect.MakeSlice(t, n, n))
				for i := range n {
					elem.get(r, v.Index(i))
				}
			}
		},
	}
}

func mapCoder(t reflect.Type, key, elem coder) coder {
	pair := func() (k, e reflect.Value) { return reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem() }
	return coder{
		func(to []byte, v reflect.Value) []byte {
			to = appendLength(to, v)
			for all := v.MapRange(); all.Next(); {
				k, e := pair()
				k.SetIterKey(all)
				e.SetIterValue(all)
				to = elem.put(key.put(to, k), e)
			}
			return to
		},
		func(r *reader, v reflect.Value) {
			if n, there := r.length(); there {
				v.Set(reflect.MakeMapWithSize(t, n))
				for range n {
					k, e := pair()
					key.get(r, k)
					elem.get(r, e)
					v.SetMapIndex(k, e)
				}
			}
		},
	}
}

// structCoder writes each field that is not zero behind its number, counted from 1, and then a 0.
func structCoder(t reflect.Type, layout *strings.Builder) coder {
	fields := make([]coder, t.NumField())
	for i := range fields {
		f := t.Field(i)
		fmt.Fprintf(layout, "%s %q ", f.Name, f.Tag.Get("json"))
		if f.IsExported() || (f.Anonymous && f.Type.Kind() == reflect.Struct) {
			fields[i] = coderOf(f.Type, layout)
		} else if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			panic(fmt.Sprintf("pack: the field %s of %v would be lost", f.Name, t))
		}
	}
	return coder{
		func(to []byte, v reflect.Value) []byte {
			for i, field := range fields {
				if field.put != nil && !v.Field(i).IsZero() {
					to = field.put(binary.AppendUvarint(to, uint64(i+1)), v.Field(i))
				}
			}
			return append(to, 0)
		},
		func(r *reader, v reflect.Value) {
			for n := r.number(); n != 0; n = r.number() {
				if n > uint64(len(fields)) || fields[n-1].get == nil {
					r.fail()
					return
				}
				fields[n-1].get(r, v.Field(int(n-1)))
			}
		},
	}
}
