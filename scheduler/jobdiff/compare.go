package jobdiff

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Throughout, the zero reflect.Value stands for something that is absent.

// An object collects the differences within one struct, map or list.
type object struct{ api.ObjectDiff }

func newObject(name string, from, to reflect.Value) *object {
	o := &object{api.ObjectDiff{Type: None, Name: name}}
	switch {
	case !from.IsValid() && to.IsValid():
		o.Type = Added
	case from.IsValid() && !to.IsValid():
		o.Type = Deleted
	}
	return o
}

func (o *object) finish() *api.ObjectDiff {
	slices.SortStableFunc(o.Fields, func(a, b *api.FieldDiff) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New))
	})
	return &o.ObjectDiff
}

func (o *object) addObject(child *api.ObjectDiff) {
	if child.Type != None {
		o.Objects, o.Type = append(o.Objects, child), combinedType(o.Type, child.Type)
	}
}

func (o *object) addField(name string, from, to reflect.Value) {
	field := &api.FieldDiff{Type: Edited, Name: name, Old: text(from), New: text(to)}
	switch {
	case equal(from, to):
		field.Type = None
	case !from.IsValid():
		field.Type = Added
	case !to.IsValid():
		field.Type = Deleted
	}
	if field.Type != None || !changesOnly[o.Name] {
		o.Fields, o.Type = append(o.Fields, field), combinedType(o.Type, field.Type)
	}
}

func compareStructs(name string, from, to reflect.Value) *api.ObjectDiff {
	o := newObject(name, from, to)
	present := cmp.Or(to, from)
	if !present.IsValid() {
		return o.finish()
	}
	for _, field := range fieldsInOrder(name, present.Type()) {
		key, before, after := name+"."+field.Name, fieldOf(from, field), fieldOf(to, field)
		switch {
		case comparedSeparately[key]:
		case onlyIfEdited[key] && (!from.IsValid() || !to.IsValid() || equal(before, after)):
		case onlyIfSet[key] && isZero(before) && isZero(after):
		case joined[key]:
			o.addStructField(field.Name, join(before, ","), join(after, ","))
		default:
			o.add(field, renamed[key], before, after)
		}
	}
	return o.finish()
}

// add compares one field of a struct, in the way that suits its type.
func (o *object) add(field reflect.StructField, rename string, from, to reflect.Value) {
	name, t := cmp.Or(rename, field.Name), pointee(field.Type)
	isCollection := t.Kind() == reflect.Map || t.Kind() == reflect.Slice
	switch {
	case t.Kind() == reflect.Struct:
		o.addObject(compareStructs(name, from, to))
	case !isCollection || t == reflect.TypeFor[[]byte]():
		o.addStructField(name, from, to)
	case pointee(t.Elem()).Kind() == reflect.Struct && t.Kind() == reflect.Map:
		before, after := entries(from), entries(to)
		for _, key := range allKeys(before, after) {
			o.addObject(compareStructs(singular(name), before[key], after[key]))
		}
	case pointee(t.Elem()).Kind() == reflect.Struct:
		o.addList(cmp.Or(rename, singular(name)), from, to)
	case t.Kind() == reflect.Slice:
		o.addObject(compareSets(name, from, to))
	case t.Elem().Kind() == reflect.String:
		o.addLeaves(name, from, to)
	default:
		tree := newObject(name, from, to)
		tree.addLeaves("", from, to)
		o.addObject(tree.finish())
	}
}

// addStructField treats an empty string as absent, and leaves out an
// optional field that neither version has.
func (o *object) addStructField(name string, from, to reflect.Value) {
	if !from.IsValid() && !to.IsValid() {
		return
	}
	if text(from) == "" {
		from = reflect.Value{}
	}
	if text(to) == "" {
		to = reflect.Value{}
	}
	o.addField(name, from, to)
}

// addLeaves adds a field, named like "ports[0][http]", for each value in two trees.
func (o *object) addLeaves(prefix string, from, to reflect.Value) {
	before, after := map[string]reflect.Value{}, map[string]reflect.Value{}
	flatten(before, prefix, from)
	flatten(after, prefix, to)
	for _, path := range allKeys(before, after) {
		o.addField(path, before[path], after[path])
	}
}

func flatten(leaves map[string]reflect.Value, path string, v reflect.Value) {
	if !v.IsValid() {
		return
	}
	if v.Kind() == reflect.Interface && !v.IsNil() {
		v = v.Elem()
	}
	if v.Kind() != reflect.Map && v.Kind() != reflect.Slice || v.Len() == 0 {
		leaves[path] = v
		return
	}
	for key, element := range v.Seq2() {
		if path == "" {
			flatten(leaves, text(key), element)
		} else {
			flatten(leaves, path+"["+text(key)+"]", element)
		}
	}
}

// fieldOf follows a pointer, and treats an empty list or map as absent.
func fieldOf(parent reflect.Value, field reflect.StructField) reflect.Value {
	if !parent.IsValid() {
		return parent
	}
	v := reflect.Indirect(parent.FieldByIndex(field.Index))
	if (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0 {
		return reflect.Value{}
	}
	return v
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func entries(m reflect.Value) map[string]reflect.Value {
	if !m.IsValid() {
		return nil
	}
	byKey := map[string]reflect.Value{}
	for key, element := range m.Seq2() {
		byKey[key.String()] = reflect.Indirect(element)
	}
	return byKey
}

func isZero(v reflect.Value) bool { return !v.IsValid() || v.IsZero() }

func equal(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() {
		return a.IsValid() == b.IsValid()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// text prints a value. A duration is its number of nanoseconds, as upstream has it.
func text(v reflect.Value) string {
	switch {
	case !v.IsValid():
		return ""
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.Kind() == reflect.Interface && v.IsNil():
		return "null"
	case v.Type() == reflect.TypeFor[[]byte]():
		return fmt.Sprintf("%d bytes", v.Len())
	}
	return fmt.Sprint(v.Interface())
}

func join(list reflect.Value, separator string) reflect.Value {
	if !list.IsValid() {
		return list
	}
	var texts []string
	for _, element := range elements(list) {
		texts = append(texts, text(element))
	}
	return reflect.ValueOf(strings.Join(texts, separator))
}
