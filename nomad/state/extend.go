package state

import (
	"reflect"

	"github.com/drover/drover/model"
)

// A subject with a file of its own declares there what it adds to the store.
var (
	appliers       = map[reflect.Type]func(*write, model.Command) error{}
	allocFollowers []func(w *write, before, after *model.Allocation)
	nodeFollowers  []func(w *write, before, after *model.Node)
	// namespaceGuards say why a namespace may not be deleted.
	namespaceGuards []func(v *View, namespace string) error
)

func addTable[T any](t *table[T]) *table[T] {
	tables = append(tables, t)
	return t
}

func applies[C model.Command](apply func(*write, C) error) struct{} {
	appliers[reflect.TypeFor[C]()] = func(w *write, cmd model.Command) error { return apply(w, cmd.(C)) }
	return struct{}{}
}

// followsAllocs has follow called after each write of an allocation. A new one
// has no before, and a deleted one no after.
func followsAllocs(follow func(w *write, before, after *model.Allocation)) struct{} {
	allocFollowers = append(allocFollowers, follow)
	return struct{}{}
}

// followsNodes is followsAllocs for nodes.
func followsNodes(follow func(w *write, before, after *model.Node)) struct{} {
	nodeFollowers = append(nodeFollowers, follow)
	return struct{}{}
}

func guardsNamespaces(guard func(v *View, namespace string) error) struct{} {
	namespaceGuards = append(namespaceGuards, guard)
	return struct{}{}
}

func (w *write) allocChanged(before, after *model.Allocation) {
	for _, follow := range allocFollowers {
		follow(w, before, after)
	}
}

func (w *write) nodeChanged(before, after *model.Node) {
	for _, follow := range nodeFollowers {
		follow(w, before, after)
	}
}
