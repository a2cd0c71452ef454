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
	return o.done()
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
	gone, fresh := pairOff(elements(from), elements(to), content, func(_, _ reflect.Value) {})
	if len(gone)+len(fresh) == 0 {
		order := newObject(name, from, to)
		order.addField("Order", reflect.ValueOf("as stored"), reflect.ValueOf("changed"))
		o.addObject(order.done())
	}
	gone, fresh = pairOff(gone, fresh, identity, func(before, after reflect.Value) {
		o.addObject(compareStructs(name, before, after))
	})
	for _, element := range fresh {
		o.addObject(compareStructs(name, reflect.Value{}, element))
	}
	for _, element := range gone {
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

// pairOff hands pair the elements that have the same key, and returns the others.
func pairOff(from, to []reflect.Value, key func(reflect.Value) (string, bool), pair func(before, after reflect.Value)) (gone, fresh []reflect.Value) {
	waiting := map[string][]int{}
	for i, element := range from {
		if k, has := key(element); has {
			waiting[k] = append(waiting[k], i)
		}
	}
	paired := make([]bool, len(from))
	for _, element := range to {
		k, _ := key(element)
		if len(waiting[k]) == 0 {
			fresh = append(fresh, element)
			continue
		}
		i := waiting[k][0]
		waiting[k], paired[i] = waiting[k][1:], true
		pair(from[i], element)
	}
	for i, element := range from {
		if !paired[i] {
			gone = append(gone, element)
		}
	}
	return gone, fresh
}
