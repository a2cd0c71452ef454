// Package hcltree parses HCL 1 or JSON into one kind of tree, with line numbers.
//
// ACL policies are stored as text and parsed again by later versions, so
// ParseHCL and ParseJSON must go on accepting exactly the same texts. Allowances
// for hand-edited files belong in ParseFile.
package hcltree

import (
	"fmt"
	"slices"
)

// Pos says where a value was given: on a line of a file, or by a flag.
type Pos struct {
	Source string
	Line   int // 0 if the source has no lines
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d", p.Source, p.Line)
}

// Kind is the type of a Node.
type Kind int

// The kinds of Node.
const (
	Scalar Kind = iota
	List
	Block
)

func (k Kind) String() string {
	return [...]string{"a single value", "a list", "a block"}[k]
}

// Node is one value. An HCL label is one more level of block, as it is in JSON.
type Node struct {
	Pos      Pos
	Name     string // set on the children of a block
	Kind     Kind
	Text     string // of a scalar, whatever its type: "true" and true are alike
	Children []Node // in source order; names may repeat
}

// Nest wraps value in one block for each name but the last, which it gives to
// value itself. It returns the outermost node.
func Nest(names []string, value Node) Node {
	value.Name = names[len(names)-1]
	for _, name := range slices.Backward(names[:len(names)-1]) {
		value = Node{Pos: value.Pos, Name: name, Kind: Block, Children: []Node{value}}
	}
	return value
}

// Options configure ParseHCL and ParseJSON.
type Options struct {
	// Source names the text in positions.
	Source string
	// MaxDepth limits the nesting of blocks and lists, and the labels of one block.
	MaxDepth int
	// NullAsList reads JSON's null as an empty list. Otherwise it is left out, with its key.
	NullAsList bool
}
