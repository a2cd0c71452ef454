package hcltree

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// ParseHCL parses HCL 1 in UTF-8.
func ParseHCL(src []byte, options Options) (root Node, err error) {
	r := hclReader{pos: Pos{options.Source, 1}, maxDepth: options.MaxDepth}
	// The library panics on some literals that its scanner lets through.
	defer func() {
		if recover() != nil {
			err = errorAt(r.pos, BadString, "malformed string or heredoc")
		}
	}()
	if err := r.checkTokens(src); err != nil {
		return Node{}, err
	}
	tree, err := parser.ParseDontErrorOnDuplicateKeys(src)
	if syntax, ok := errors.AsType[*parser.PosError](err); ok {
		return Node{}, &SyntaxError{Pos{options.Source, syntax.Pos.Line}, BadGrammar, withoutSource(syntax.Err), err}
	} else if err != nil {
		return Node{}, &SyntaxError{Pos{Source: options.Source}, BadGrammar, err.Error(), err}
	}
	return r.convert(tree.Node)
}

// withoutSource rewords the parser's errors that quote the source. The quoted
// text may be a secret that lacks its quotes or its "=".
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
	pos      Pos // of the current token
	maxDepth int
}

// checkTokens covers two gaps in the library's parser: it recurses without a
// limit, and it drops a last key that has no value.
func (r *hclReader) checkTokens(src []byte) error {
	var err error
	s := scanner.New(src)
	s.Error = func(pos token.Pos, msg string) {
		cause := errors.New(msg)
		if msg == "illegal char" && pos.Offset < len(src) {
			char, _ := utf8.DecodeRune(src[pos.Offset:])
			msg = fmt.Sprintf("unexpected character %q; the file is read as HCL, as it does not start with {", char)
		}
		if err == nil {
			err = &SyntaxError{Pos{r.pos.Source, pos.Line}, BadToken, msg, cause}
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
		last, r.pos.Line = t.Type, t.Pos.Line
		if depth > r.maxDepth {
			return tooDeep(r.pos, r.maxDepth)
		}
	}
	if err == nil && last == token.ASSIGN {
		return errorAt(r.pos, MissingValue, `the file ends after "="`)
	}
	return err
}

func (r *hclReader) convert(n ast.Node) (Node, error) {
	switch n := n.(type) {
	case *ast.ObjectType:
		r.pos.Line = n.Lbrace.Line
		return r.convert(n.List)
	case *ast.ObjectList:
		return convertAll(Node{Pos: r.pos, Kind: Block}, n.Items, r.convertItem)
	case *ast.ListType:
		r.pos.Line = n.Lbrack.Line
		return convertAll(Node{Pos: r.pos, Kind: List}, n.List, r.convert)
	case *ast.LiteralType:
		text := r.tokenText(n.Token)
		return Node{Pos: r.pos, Text: text}, nil
	}
	return Node{}, errorAt(r.pos, BadGrammar, "expected a value")
}

func convertAll[T any](parent Node, items []T, convert func(T) (Node, error)) (Node, error) {
	for _, item := range items {
		child, err := convert(item)
		if err != nil {
			return Node{}, err
		}
		parent.Children = append(parent.Children, child)
	}
	return parent, nil
}

func (r *hclReader) convertItem(item *ast.ObjectItem) (Node, error) {
	var names []string
	for _, key := range item.Keys {
		names = append(names, r.tokenText(key.Token))
	}
	pos := r.pos
	if len(names) > r.maxDepth {
		return Node{}, tooDeep(pos, r.maxDepth)
	}
	value, err := r.convert(item.Val)
	value.Pos = pos
	return Nest(names, value), err
}

func (r *hclReader) tokenText(t token.Token) string {
	r.pos.Line = t.Pos.Line
	if t.Type == token.STRING || t.Type == token.HEREDOC {
		return t.Value().(string)
	}
	return t.Text
}
