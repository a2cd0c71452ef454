package schema

import (
	"errors"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/drover/drover/internal/hcltree"
)

// A Key decodes everything that one source (a file, or the command line) gives
// for one path. values is never empty, and has several nodes if the key is repeated.
type Key func(d *Decoder, path string, values []hcltree.Node)

// Keys declares the contents of a block. Names match in any letter case.
type Keys map[string]Key

// With adds more to k, replacing keys of the same name, and returns k.
func (k Keys) With(more Keys) Keys {
	maps.Copy(k, more)
	return k
}

// Block declares a block in which an unknown key is an error.
func Block(declared Keys) Key {
	return blockWith(declared, (*Decoder).FailAt)
}

// OpenBlock declares a block in which an unknown key is only a warning.
func OpenBlock(declared Keys) Key {
	return blockWith(declared, (*Decoder).WarnAt)
}

// PartialBlock declares some keys of a block, and silently skips the others.
func PartialBlock(declared Keys) Key {
	return blockWith(declared, func(*Decoder, hcltree.Pos, string, string, ...any) {})
}

type reporter func(d *Decoder, pos hcltree.Pos, path, format string, args ...any)

func blockWith(declared Keys, report reporter) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		if d.Lists(path, Declaration{Block: true}) {
			d.listKeys(path, declared, values)
			return
		}
		blocks := d.Blocks(path, values)
		for _, b := range blocks {
			for _, group := range groupByName([]hcltree.Node{b}) {
				if len(group) > 1 && group[1].Kind == hcltree.Scalar {
					report(d, group[1].Pos, ChildPath(path, group[1].Name), "already set on line %d", group[0].Pos.Line)
				}
			}
		}
		for _, group := range groupByName(blocks) {
			name := strings.ToLower(group[0].Name)
			if apply, ok := declared[name]; ok {
				apply(d, ChildPath(path, name), group)
			} else {
				report(d, group[0].Pos, ChildPath(path, group[0].Name), "unknown key")
			}
		}
	}
}

// Labelled declares blocks such as `plugin "name" {}`.
func Labelled(forLabel func(label string) Key) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		if d.listed != nil {
			d.listLabels(path, forLabel, values)
			return
		}
		for _, child := range childrenOf(d.Blocks(path, values)) {
			if child.Kind == hcltree.Scalar {
				d.FailAt(child.Pos, path, `needs a name, as in %s "NAME" {}`, values[0].Name)
				return
			}
			forLabel(child.Name)(d, ChildPath(path, child.Name), []hcltree.Node{child})
		}
	}
}

// OnPresent runs prepare before k, once for each source that has the key.
func OnPresent(prepare func(), k Key) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		if d.listed == nil {
			prepare()
		}
		k(d, path, values)
	}
}

// NonZero declares a value that a later source cannot reset to false, 0
// or "". That is upstream's rule for most keys.
func NonZero[T comparable](dst *T, parse func(string) (T, error)) Key {
	return storedIn(dst, Scalar(parse, func(d *Decoder, path string, n hcltree.Node, value T) {
		var zero T
		if value != zero {
			*dst, d.origin[path] = value, n.Pos
		} else if *dst == zero {
			return
		} else if earlier, ok := d.origin[path]; ok {
			d.WarnAt(n.Pos, path, "%q does not undo the value from %s", n.Text, earlier)
		} else {
			d.WarnAt(n.Pos, path, "%q leaves the default in place", n.Text)
		}
	}))
}

// Override declares a value for which the last source wins, whatever it says.
func Override[T any](dst *T, parse func(string) (T, error)) Key {
	return storedIn(dst, Scalar(parse, func(d *Decoder, path string, n hcltree.Node, value T) {
		*dst, d.origin[path] = value, n.Pos
	}))
}

// Checked declares a key whose value is validated and then dropped.
func Checked[T any](parse func(string) (T, error)) Key {
	return Override(new(T), parse)
}

// Scalar declares a single value, which is parsed and passed to use.
func Scalar[T any](parse func(string) (T, error), use func(d *Decoder, path string, n hcltree.Node, value T)) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		n := values[len(values)-1]
		if d.Lists(path, Declaration{Type: reflect.TypeFor[T]()}) || !d.is(hcltree.Scalar, path, n) {
			return
		}
		if value, err := parse(n.Text); err == nil {
			use(d, path, n, value)
		} else if !errors.Is(err, ErrBlank) {
			d.FailAt(n.Pos, path, "%v", err)
		}
	}
}

// Append declares a list that each source adds to.
func Append(dst *[]string, parse func(string) (string, error)) Key {
	return storedIn(dst, list(parse, func(items []string) { *dst = append(*dst, items...) }))
}

// Replace declares a list that a later source replaces, unless it gives an
// empty one.
func Replace(dst *[]string, parse func(string) (string, error)) Key {
	return storedIn(dst, list(parse, func(items []string) { *dst = items }))
}

func list(parse func(string) (string, error), use func([]string)) Key {
	return func(d *Decoder, path string, values []hcltree.Node) {
		var items []string
		item := Scalar(parse, func(d *Decoder, path string, n hcltree.Node, value string) {
			items, d.origin[path] = append(items, value), n.Pos
		})
		for _, n := range values {
			if d.is(hcltree.List, path, n) {
				for _, child := range n.Children {
					item(d, path, []hcltree.Node{child})
				}
			}
		}
		if len(items) > 0 {
			use(items)
		}
	}
}

// Map declares a map of strings that merges entry by entry. check may be nil.
func Map(dst map[string]string, check func(name, value string) error) Key {
	return storedIn(&dst, func(d *Decoder, path string, values []hcltree.Node) {
		for _, entry := range childrenOf(d.Blocks(path, values)) {
			entryPath := ChildPath(path, entry.Name)
			if !d.is(hcltree.Scalar, entryPath, entry) {
				continue
			}
			if check != nil {
				if err := check(entry.Name, entry.Text); err != nil {
					d.FailAt(entry.Pos, entryPath, "%v", err)
				}
			}
			dst[entry.Name], d.origin[entryPath] = entry.Text, entry.Pos
		}
	})
}

// Blocks returns the blocks among values, and fails on anything else. It
// flattens lists, which is how JSON writes a repeated block.
func (d *Decoder) Blocks(path string, values []hcltree.Node) []hcltree.Node {
	var blocks []hcltree.Node
	for _, n := range values {
		if n.Kind == hcltree.List {
			blocks = append(blocks, d.Blocks(path, n.Children)...)
		} else if d.is(hcltree.Block, path, n) {
			blocks = append(blocks, n)
		}
	}
	return blocks
}

func (d *Decoder) is(want hcltree.Kind, path string, n hcltree.Node) bool {
	if n.Kind != want {
		d.FailAt(n.Pos, path, "must be %s, not %s", want, n.Kind)
	}
	return n.Kind == want
}

func childrenOf(blocks []hcltree.Node) []hcltree.Node {
	var children []hcltree.Node
	for _, b := range blocks {
		children = append(children, b.Children...)
	}
	return children
}

// groupByName groups the children of blocks, in order of first appearance.
func groupByName(blocks []hcltree.Node) [][]hcltree.Node {
	var groups [][]hcltree.Node
	index := map[string]int{}
	for _, child := range childrenOf(blocks) {
		name := strings.ToLower(child.Name)
		if i, ok := index[name]; ok {
			groups[i] = append(groups[i], child)
		} else {
			index[name] = len(groups)
			groups = append(groups, []hcltree.Node{child})
		}
	}
	return groups
}

// ChildPath appends name to path, quoted if it would be unclear or unprintable in a message.
func ChildPath(path, name string) string {
	if !plainName().MatchString(name) {
		name = Quote(name)
	}
	if path == "" {
		return name
	}
	return path + "." + name
}

var plainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`) })
