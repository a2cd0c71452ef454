package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"

	"github.com/drover/drover/internal/textfile"
)

const maxNesting = 32

// place says where a value was given: on a line of a file, or by a flag.
type place struct {
	source string
	line   int
}

func (p place) String() string {
	if p.line == 0 {
		return p.source
	}
	return fmt.Sprintf("%s:%d", p.source, p.line)
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

func (p place) tooDeep() error {
	return p.errorf("blocks and lists nest more than %d deep", maxNesting)
}

type kind int

const (
	kindScalar kind = iota
	kindList
	kindBlock
)

func (k kind) String() string {
	return [...]string{"a single value", "a list", "a block"}[k]
}

// node is a value from HCL, JSON or a flag. A label is one more level of
// block, as it is in JSON. Scalars stay text, so "true" and true are alike.
type node struct {
	at       place
	name     string // set on the children of a block
	kind     kind
	text     string
	children []node
}

// nest returns what a block holds if it holds value under the given names.
func nest(names []string, value node) node {
	value.name = names[len(names)-1]
	for _, name := range slices.Backward(names[:len(names)-1]) {
		value = node{at: value.at, name: name, kind: kindBlock, children: []node{value}}
	}
	return value
}

// parse reads HCL or JSON. As upstream, it goes by content, not by suffix.
func parse(file string, src []byte) (node, error) {
	src, err := textfile.Normalize(src)
	if err != nil {
		return node{}, fmt.Errorf("%s: %w", file, err)
	}
	if bytes.HasPrefix(bytes.TrimSpace(src), []byte("{")) {
		return parseJSON(file, src)
	}
	root, err := parseHCL(file, textfile.EndLastLine(src))
	if err != nil {
		if line := textfile.FindSpacesAfterHeredoc(src); line > 0 {
			err = errors.Join(place{file, line}.errorf("%s", textfile.SpacesAfterHeredoc), err)
		}
	}
	return root, err
}

func parseHCL(file string, src []byte) (root node, err error) {
	r := hclReader{at: place{file, 1}}
	// The library panics on some literals that its scanner lets through.
	defer func() {
		if recover() != nil {
			err = r.at.errorf("malformed string or heredoc")
		}
	}()
	if err := r.checkTokens(src); err != nil {
		return node{}, err
	}
	tree, err := parser.ParseDontErrorOnDuplicateKeys(src)
	if syntax, ok := errors.AsType[*parser.PosError](err); ok {
		return node{}, place{file, syntax.Pos.Line}.errorf("%s", withoutSource(syntax.Err))
	} else if err != nil {
		return node{}, fmt.Errorf("%s: %w", file, err)
	}
	return r.convert(tree.Node)
}

// withoutSource rewords the parser's errors that quote the file, where a secret may lack its quotes or its "=".
func withoutSource(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "Unknown token"):
		return "expected a value; text needs double quotes"
	case strings.Contains(text, "expected start of object"):
		return `expected "=" or "{" after a key`
	default:
		return text
	}
}

type hclReader struct {
	at place // of the token in hand
}

// checkTokens covers two gaps in the library's parser: it recurses without a
// limit, and it drops a last key that has no value.
func (r *hclReader) checkTokens(src []byte) error {
	var err error
	s := scanner.New(src)
	s.Error = func(pos token.Pos, msg string) {
		if msg == "illegal char" && pos.Offset < len(src) {
			char, _ := utf8.DecodeRune(src[pos.Offset:])
			msg = fmt.Sprintf("unexpected character %q; the file is read as HCL, as it does not start with {", char)
		}
		if err == nil {
			err = place{r.at.source, pos.Line}.errorf("%s", msg)
		}
	}
	var last token.Type
	depth := 0
	for t := s.Scan(); t.Type != token.EOF && err == nil; t = s.Scan() {
		switch t.Type {
		case token.COMMENT:
			continue
		case token.LBRACE, token.LBRACK:
			depth++
		case token.RBRACE, token.RBRACK:
			depth--
		}
		last, r.at.line = t.Type, t.Pos.Line
		if depth > maxNesting {
			return r.at.tooDeep()
		}
	}
	if err == nil && last == token.ASSIGN {
		return r.at.errorf(`the file ends after "="`)
	}
	return err
}

func (r *hclReader) convert(n ast.Node) (node, error) {
	switch n := n.(type) {
	case *ast.ObjectType:
		r.at.line = n.Lbrace.Line
		return r.convert(n.List)
	case *ast.ObjectList:
		return convertAll(node{at: r.at, kind: kindBlock}, n.Items, r.convertItem)
	case *ast.ListType:
		r.at.line = n.Lbrack.Line
		return convertAll(node{at: r.at, kind: kindList}, n.List, r.convert)
	case *ast.LiteralType:
		text := r.text(n.Token)
		return node{at: r.at, text: text}, nil
	}
	return node{}, r.at.errorf("expected a value")
}

func convertAll[T any](parent node, items []T, convert func(T) (node, error)) (node, error) {
	for _, item := range items {
		child, err := convert(item)
		if err != nil {
			return node{}, err
		}
		parent.children = append(parent.children, child)
	}
	return parent, nil
}

func (r *hclReader) convertItem(item *ast.ObjectItem) (node, error) {
	var names []string
	for _, key := range item.Keys {
		names = append(names, r.text(key.Token))
	}
	at := r.at
	if len(names) > maxNesting {
		return node{}, at.tooDeep()
	}
	value, err := r.convert(item.Val)
	value.at = at
	return nest(names, value), err
}

func (r *hclReader) text(t token.Token) string {
	r.at.line = t.Pos.Line
	if t.Type == token.STRING || t.Type == token.HEREDOC {
		return t.Value().(string)
	}
	return t.Text
}
