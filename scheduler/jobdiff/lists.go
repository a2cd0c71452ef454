package jobdiff

import (
	"reflect"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

func elements(list reflect.Value) (all []reflect.Value) {
	if list.IsValid() {
		for _, element := range list.Seq2() {
			all = append(all, reflect.Indirect(element))
		}
	}
	return all
}

// compareSets compares lists of plain values by their members.
func compareSets(name string, from, to reflect.Value) *api.ObjectDiff {
	o := newObject(name, from, to)
	before, after := byText(from), byText(to)
	for _, member := range allKeys(before, after) {
		o.addField(name, before[member], after[member])
	}
	if o.Type == None && !equal(from, to) {
		o.addField("Order", join(from, ", "), join(to, ", "))
	}
	return o.finish()
}

func byText(list reflect.Value) map[string]reflect.Value {
	members := map[string]reflect.Value{}
	for _, element := range elements(list) {
		members[text(element)] = element
	}
	return members
}

// addList compares lists of structs: edits first, then what was added, then what was deleted.
func (o *object) addList(name string, from, to reflect.Value) {
	if equal(from, to) {
		return
	}
	content := func(v reflect.Value) (string, bool) { return model.Hash(v.Interface()), true }
	deleted, added := matchByKey(elements(from), elements(to), content, func(_, _ reflect.Value) {})
	if len(deleted)+len(added) == 0 {
		order := newObject(name, from, to)
		order.addField("Order", reflect.ValueOf("as stored"), reflect.ValueOf("changed"))
		o.addObject(order.finish())
	}
	deleted, added = matchByKey(deleted, added, identity, func(before, after reflect.Value) {
		o.addObject(compareStructs(name, before, after))
	})
	for _, element := range added {
		o.addObject(compareStructs(name, reflect.Value{}, element))
	}
	for _, element := range deleted {
		o.addObject(compareStructs(name, element, reflect.Value{}))
	}
}

func identity(element reflect.Value) (key string, has bool) {
	name, listed := identifiedBy[element.Type()]
	if !listed {
		name = "Name"
	}
	field, found := element.Type().FieldByName(name)
	if !found {
		return "", listed
	}
	return text(fieldOf(element, field)), true
}

// matchByKey calls pair for each two elements with the same key, and returns the rest.
func matchByKey(from, to []reflect.Value, key func(reflect.Value) (string, bool), pair func(before, after reflect.Value)) (deleted, added []reflect.Value) {
	unmatched := map[string][]int{}
	for i, element := range from {
		if k, has := key(element); has {
			unmatched[k] = append(unmatched[k], i)
		}
	}
	paired := make([]bool, len(from))
	for _, element := range to {
		k, _ := key(element)
		if len(unmatched[k]) == 0 {
			added = append(added, element)
			continue
		}
		i := unmatched[k][0]
		unmatched[k], paired[i] = unmatched[k][1:], true
		pair(from[i], element)
	}
	for i, element := range from {
		if !paired[i] {
			deleted = append(deleted, element)
		}
	}
	return deleted, added
}
