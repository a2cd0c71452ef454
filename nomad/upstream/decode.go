package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxValueBytes bounds the memory that the values of one record may take. A byte of input can stand for a large struct.
const maxValueBytes = 256 << 20

// dropped is the type of a field that is known, and left out on purpose.
type dropped struct{}

// raw is the type of a field that is decoded later, if at all.
type raw []byte

// partial, embedded in a struct, says that the struct has only the fields that are needed here.
type partial struct{}

func (partial) isPartial() {}

// whole, embedded in a struct, keeps the bytes from which that was read.
type whole struct{ encoded raw }

func (w *whole) keep(encoded raw) { w.encoded = encoded }

// A decoder fills structs from msgpack. It differs from a library's in the one thing that
// matters here: a field that the struct lacks is named if it holds something, and passes if it
// is empty. So the empty fields of other releases do no harm, and no data goes unnoticed.
type decoder struct {
	scanner
	path    [][]byte
	unknown []string
	budget  uint64
}

// decode fills a new T from one value, whose nesting has been checked. With an error it returns what it could read.
func decode[T any](d *decoder, encoded []byte) (*T, error) {
	d.rest, d.path, d.unknown, d.budget = encoded, d.path[:0], nil, maxValueBytes
	value := new(T)
	if err := d.into(reflect.ValueOf(value).Elem()); err != nil {
		return value, fmt.Errorf("its field %q cannot be read: %w", bytes.Join(d.path, []byte(".")), err)
	}
	if len(d.unknown) > 0 {
		slices.Sort(d.unknown)
		return value, fmt.Errorf("it has data that Drover does not know, in %s", strings.Join(d.unknown, ", "))
	}
	return value, nil
}

var errWrongType = errors.New("it has another type than expected")

func (d *decoder) spend(count uint64, each reflect.Type) error {
	size := count * uint64(each.Size())
	if size > d.budget {
		return fmt.Errorf("it takes more than %d bytes of memory", maxValueBytes)
	}
	d.budget -= size
	return nil
}

func (d *decoder) into(v reflect.Value) error {
	if v.Type() == reflect.TypeFor[dropped]() || v.Type() == reflect.TypeFor[raw]() {
		encoded, err := d.value()
		if v.Kind() == reflect.Slice {
			v.SetBytes(encoded)
		}
		return err
	}
	start := d.rest
	t, err := d.next()
	if err != nil || t.kind == tokenNil {
		return err
	}
	err = d.set(v, t)
	if v = reflect.Indirect(v); v.Kind() == reflect.Struct && layoutOf(v.Type()).whole {
		v.Addr().Interface().(keeper).keep(start[:len(start)-len(d.rest)])
	}
	return err
}

func (d *decoder) set(v reflect.Value, t token) error {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if err := d.spend(1, v.Type().Elem()); err != nil {
			return err
		}
		return d.set(v.Elem(), t)
	case kind == reflect.Interface:
		// A driver's config and a scaling policy have no fixed shape.
		free := reflect.New(freeTypes[t.kind]).Elem()
		err := d.set(free, t)
		v.Set(free)
		return err
	case t.kind == tokenBytes:
		return setBytes(v, t.bytes)
	case t.kind == tokenList && kind == reflect.Slice:
		return d.list(v, t.number)
	case t.kind == tokenMap && kind == reflect.Map:
		return d.entries(v, t.number)
	case t.kind == tokenMap && kind == reflect.Struct:
		return d.structure(v, t.number)
	}
	return setNumber(v, t)
}

// freeTypes are those that JSON would give, so that a job hashes as it does when it is submitted.
var freeTypes = [...]reflect.Type{
	tokenBool: reflect.TypeFor[bool](), tokenBytes: reflect.TypeFor[string](),
	tokenUnsigned: reflect.TypeFor[float64](), tokenNegative: reflect.TypeFor[float64](), tokenFloat: reflect.TypeFor[float64](),
	tokenList: reflect.TypeFor[[]any](), tokenMap: reflect.TypeFor[map[string]any](),
}

func setBytes(v reflect.Value, data []byte) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(data))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(bytes.Clone(data))
	case v.Type() == reflect.TypeFor[time.Time]():
		var at time.Time
		if err := at.UnmarshalBinary(data); err != nil {
			return err
		}
		if at = at.UTC(); at.Year() < 0 || at.Year() > 9999 {
			return errors.New("it is a time out of range")
		}
		v.Set(reflect.ValueOf(at))
	default:
		return errWrongType
	}
	return nil
}

func setNumber(v reflect.Value, t token) error {
	signed, float := int64(t.number), math.Float64frombits(t.number)
	switch {
	case t.kind == tokenBool && v.Kind() == reflect.Bool:
		v.SetBool(t.number != 0)
	case t.kind == tokenUnsigned && v.CanUint() && !v.OverflowUint(t.number):
		v.SetUint(t.number)
	case (t.kind == tokenNegative || t.kind == tokenUnsigned && signed >= 0) && v.CanInt() && !v.OverflowInt(signed):
		v.SetInt(signed)
	case t.kind == tokenUnsigned && v.CanFloat():
		v.SetFloat(float64(t.number))
	case t.kind == tokenNegative && v.CanFloat():
		v.SetFloat(float64(signed))
	case t.kind == tokenFloat && v.Kind() == reflect.Float64 && !math.IsNaN(float) && !math.IsInf(float, 0):
		v.SetFloat(float)
	default:
		return errWrongType
	}
	return nil
}

// list and entries leave out nil pointers, so that no reader has to look for them.
func (d *decoder) list(v reflect.Value, length uint64) error {
	if err := d.spend(length, v.Type().Elem()); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), int(length), int(length)))
	kept := 0
	defer func() { v.SetLen(kept) }()
	for range length {
		if err := d.into(v.Index(kept)); err != nil {
			return err
		}
		if !isNilPointer(v.Index(kept)) {
			kept++
		}
	}
	return nil
}

func (d *decoder) entries(v reflect.Value, length uint64) error {
	if err := d.spend(length, v.Type().Elem()); err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for range length {
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := d.into(key); err != nil {
			return err
		}
		if err := d.into(element); err != nil {
			return err
		}
		if !isNilPointer(element) {
			v.SetMapIndex(key, element)
		}
	}
	return nil
}

func isNilPointer(v reflect.Value) bool { return v.Kind() == reflect.Pointer && v.IsNil() }

func (d *decoder) structure(v reflect.Value, length uint64) error {
	layout := layoutOf(v.Type())
	for range length {
		name, err := d.next()
		if err != nil || name.kind != tokenBytes {
			return errors.Join(err, errWrongType)
		}
		d.path = append(d.path, name.bytes)
		if index, known := layout.fields[string(name.bytes)]; index != nil {
			err = d.into(v.FieldByIndex(index))
		} else {
			err = d.passField(known || layout.partial)
		}
		if err != nil {
			return err
		}
		d.path = d.path[:len(d.path)-1]
	}
	return nil
}

// passField skips a field that has no place in its struct.
func (d *decoder) passField(known bool) error {
	const mostNamed = 10
	if known {
		return d.pass(0)
	}
	holds, err := d.skip(0)
	if holds && len(d.unknown) < mostNamed {
		if name := fmt.Sprintf("%.200q", bytes.Join(d.path, []byte("."))); !slices.Contains(d.unknown, name) {
			d.unknown = append(d.unknown, name)
		}
	}
	return err
}

type keeper interface{ keep(raw) }

// A layout is what the decoder needs to know of a struct.
type layout struct {
	// fields gives the index of each field by upstream's name for it. That of a dropped field is nil.
	fields         map[string][]int
	partial, whole bool
}

var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	if cached, is := layouts.Load(t); is {
		return cached.(*layout)
	}
	l := &layout{
		fields:  map[string][]int{},
		partial: t.Implements(reflect.TypeFor[interface{ isPartial() }]()), whole: reflect.PointerTo(t).Implements(reflect.TypeFor[keeper]()),
	}
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !field.Anonymous {
			l.fields[field.Name] = field.Index
		}
	}
	for theirs, ours := range storedNames[t] {
		l.fields[theirs] = l.fields[ours]
	}
	layouts.Store(t, l)
	return l
}
