package schema

import (
	"maps"
	"reflect"
	"slices"

	"github.com/drover/drover/internal/hcltree"
)

// A Declaration is what a table says about one key.
type Declaration struct {
	Block bool
	// Type is nil for a block, and for a key whose value is not read.
	Type reflect.Type
	// Default is not valid if the table does not know it.
	Default reflect.Value
}

// List returns every key that root declares, by path, for the manual. labels gives the labels of labelled blocks, by
// path. One that is not among them gets the label NAME.
func List(root Key, labels map[string][]string) map[string]Declaration {
	d := NewDecoder()
	d.listed, d.labels = map[string]Declaration{}, labels
	root(d, "", []hcltree.Node{{Kind: hcltree.Block}})
	delete(d.listed, "")
	return d.listed
}

// Lists reports whether List is running, and not a decoding. Then it records the key, unless an outer Key already has.
func (d *Decoder) Lists(path string, key Declaration) bool {
	if _, known := d.listed[path]; d.listed != nil && !known {
		d.listed[path] = key
	}
	return d.listed != nil
}

// storedIn tells List where a key's value goes, which is where its default is.
func storedIn[T any](dst *T, k Key) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		if !d.Lists(path, Declaration{Type: reflect.TypeFor[T](), Default: reflect.ValueOf(*dst)}) {
			k(d, path, values)
		}
	}
}

func (d *Decoder) listKeys(path string, declared Keys, values []hcltree.Node) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		declared[name](d, ChildPath(path, name), values)
	}
}

func (d *Decoder) listLabels(path string, forLabel func(string) Key, values []hcltree.Node) {
	labels := d.labels[path]
	if labels == nil {
		labels = []string{"NAME"}
	}
	for _, label := range labels {
		forLabel(label)(d, ChildPath(path, label), values)
	}
}
