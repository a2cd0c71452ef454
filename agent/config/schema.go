package config

import (
	"errors"
	"slices"
	"strings"
)

// A key takes in all that one source (a file, or the command line) says under
// one path. There are several values where a block is repeated, never none.
type key func(l *loader, path string, values []node)

// keys declares the contents of a block. Names match in any letter case.
type keys map[string]key

// block declares a block in which an unknown key is an error.
func block(declared keys) key {
	return blockWith(declared, (*loader).fail)
}

// openBlock declares a block in which upstream lets unknown keys pass.
func openBlock(declared keys) key {
	return blockWith(declared, (*loader).warn)
}

type reporter func(l *loader, at place, path, format string, args ...any)

func blockWith(declared keys, report reporter) key {
	return func(l *loader, path string, values []node) {
		blocks := l.blocks(path, values)
		for _, b := range blocks {
			for _, group := range groupByName([]node{b}) {
				if len(group) > 1 && group[1].kind == kindScalar {
					report(l, group[1].at, childPath(path, group[1].name), "already set on line %d", group[0].at.line)
				}
			}
		}
		for _, group := range groupByName(blocks) {
			name := strings.ToLower(group[0].name)
			if apply, ok := declared[name]; ok {
				apply(l, childPath(path, name), group)
			} else {
				report(l, group[0].at, childPath(path, group[0].name), "unknown key")
			}
		}
	}
}

// labelled declares blocks such as `plugin "name" {}`.
func labelled(forLabel func(label string) key) key {
	return func(l *loader, path string, values []node) {
		for _, child := range childrenOf(l.blocks(path, values)) {
			if child.kind == kindScalar {
				l.fail(child.at, path, `needs a name, as in %s "NAME" {}`, values[0].name)
				return
			}
			forLabel(child.name)(l, childPath(path, child.name), []node{child})
		}
	}
}

// after runs prepare before each source that mentions the key.
func after(prepare func(), k key) key {
	return func(l *loader, path string, values []node) {
		prepare()
		k(l, path, values)
	}
}

// setting declares a value that a later source cannot take back to false, 0
// or "". That is upstream's rule for most keys.
func setting[T comparable](dst *T, parse func(string) (T, error)) key {
	return scalar(parse, func(l *loader, path string, n node, value T) {
		var zero T
		if value != zero {
			*dst, l.origin[path] = value, n.at
		} else if *dst == zero {
			return
		} else if earlier, ok := l.origin[path]; ok {
			l.warn(n.at, path, "%q does not undo the value from %s", n.text, earlier)
		} else {
			l.warn(n.at, path, "%q leaves the default in place", n.text)
		}
	})
}

// override declares a value for which the last source wins, whatever it says.
func override[T any](dst *T, parse func(string) (T, error)) key {
	return scalar(parse, func(l *loader, path string, n node, value T) {
		*dst, l.origin[path] = value, n.at
	})
}

// checked declares a key for which every valid value describes what Drover
// does anyway.
func checked[T any](parse func(string) (T, error)) key {
	return override(new(T), parse)
}

func scalar[T any](parse func(string) (T, error), use func(l *loader, path string, n node, value T)) key {
	return func(l *loader, path string, values []node) {
		n := values[len(values)-1]
		if !l.is(kindScalar, path, n) {
			return
		}
		if value, err := parse(n.text); err == nil {
			use(l, path, n, value)
		} else if !errors.Is(err, errBlank) {
			l.fail(n.at, path, "%v", err)
		}
	}
}

// appended declares a list that each source adds to.
func appended(dst *[]string, parse func(string) (string, error)) key {
	return list(parse, func(items []string) { *dst = append(*dst, items...) })
}

// replaced declares a list that a later source replaces, unless it gives an
// empty one.
func replaced(dst *[]string, parse func(string) (string, error)) key {
	return list(parse, func(items []string) { *dst = items })
}

func list(parse func(string) (string, error), use func([]string)) key {
	return func(l *loader, path string, values []node) {
		var items []string
		item := scalar(parse, func(l *loader, path string, n node, value string) {
			items, l.origin[path] = append(items, value), n.at
		})
		for _, n := range values {
			if l.is(kindList, path, n) {
				for _, child := range n.children {
					item(l, path, []node{child})
				}
			}
		}
		if len(items) > 0 {
			use(items)
		}
	}
}

// mapping declares a map of strings that merges entry by entry.
func mapping(dst map[string]string, check func(name, value string) error) key {
	return func(l *loader, path string, values []node) {
		for _, entry := range childrenOf(l.blocks(path, values)) {
			entryPath := childPath(path, entry.name)
			if !l.is(kindScalar, entryPath, entry) {
				continue
			}
			if err := check(entry.name, entry.text); err != nil {
				l.fail(entry.at, entryPath, "%v", err)
			}
			dst[entry.name], l.origin[entryPath] = entry.text, entry.at
		}
	}
}

// blocks checks that values are blocks. JSON writes repeated ones as a list.
func (l *loader) blocks(path string, values []node) []node {
	var blocks []node
	for _, n := range values {
		if n.kind == kindList {
			blocks = append(blocks, l.blocks(path, n.children)...)
		} else if l.is(kindBlock, path, n) {
			blocks = append(blocks, n)
		}
	}
	return blocks
}

func (l *loader) is(want kind, path string, n node) bool {
	if n.kind != want {
		l.fail(n.at, path, "must be %s, not %s", want, n.kind)
	}
	return n.kind == want
}

func childrenOf(blocks []node) []node {
	var children []node
	for _, b := range blocks {
		children = append(children, b.children...)
	}
	return children
}

// groupByName groups the children of blocks, in order of first appearance.
func groupByName(blocks []node) [][]node {
	var groups [][]node
	index := map[string]int{}
	for _, child := range childrenOf(blocks) {
		name := strings.ToLower(child.name)
		if i, ok := index[name]; ok {
			groups[i] = append(groups[i], child)
		} else {
			index[name] = len(groups)
			groups = append(groups, []node{child})
		}
	}
	return groups
}

// childPath quotes a name that would be unclear or unprintable in a message.
func childPath(path, name string) string {
	if !plainName.MatchString(name) {
		name = quote(name)
	}
	if path == "" {
		return name
	}
	return path + "." + name
}

// splitList splits at commas and drops blanks.
func splitList(s string) []string {
	items := strings.Split(s, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}
