package acl

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// Limits of one policy's text.
const (
	MaxPolicyBytes = 512 << 10
	maxNesting     = 16
)

var errTooDeep = fmt.Errorf("blocks and lists nest more than %d deep", maxNesting)

type shape int

const (
	single shape = iota
	list
	block
)

// value is HCL or JSON. A label is one more level of block, as it is in JSON.
type value struct {
	key   string
	shape shape
	text  string
	parts []value
}

func readText(text string) (value, error) {
	if len(text) > MaxPolicyBytes {
		return value{}, fmt.Errorf("the rules are larger than the limit of %d KiB", MaxPolicyBytes>>10)
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return readHCL([]byte(text))
	}
	// The HCL library's JSON reader drops what follows a missing comma, which could be a deny.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		return value{}, fmt.Errorf("invalid JSON: %w", err)
	}
	return readJSON(json.NewDecoder(strings.NewReader(text)), 0)
}

// readJSON keeps repeated keys, and gives null as an empty list.
func readJSON(in *json.Decoder, depth int) (v value, err error) {
	first, err := in.Token()
	switch {
	case err != nil:
		return v, err
	case depth > maxNesting:
		return v, errTooDeep
	case first == nil:
		return value{shape: list}, nil
	case first == json.Delim('['):
		v.shape = list
	case first == json.Delim('{'):
		v.shape = block
	default:
		return value{text: fmt.Sprint(first)}, nil
	}
	for in.More() {
		var key json.Token
		if v.shape == block {
			if key, err = in.Token(); err != nil {
				return v, err
			}
		}
		part, err := readJSON(in, depth+1)
		if err != nil {
			return v, err
		}
		part.key, _ = key.(string)
		v.parts = append(v.parts, part)
	}
	_, err = in.Token()
	return v, err
}

func readHCL(text []byte) (v value, err error) {
	defer func() {
		// The library panics on some escapes.
		if recover() != nil {
			err = errors.New("a string is malformed")
		}
	}()
	if err := scanHCL(text); err != nil {
		return v, err
	}
	file, err := parser.ParseDontErrorOnDuplicateKeys(text)
	if err != nil {
		return v, err
	}
	return fromHCL(file.Node), nil
}

// scanHCL refuses what the library's parser would recurse into without end, or drop.
func scanHCL(text []byte) (err error) {
	in := scanner.New(text)
	in.Error = func(at token.Pos, problem string) { err = fmt.Errorf("line %d: %s", at.Line, problem) }
	depth, labels, last := 0, 0, token.EOF
	for err == nil {
		next := in.Scan().Type
		switch next {
		case token.COMMENT:
			continue
		case token.EOF:
			if last == token.ASSIGN {
				return errors.New(`the rules end after "="`)
			}
			return err
		case token.LBRACE, token.LBRACK:
			depth++
		case token.RBRACE, token.RBRACK:
			depth--
		}
		if labels++; next != token.IDENT && next != token.STRING {
			labels = 0
		}
		if last = next; max(depth, labels) > maxNesting {
			return errTooDeep
		}
	}
	return err
}

func fromHCL(node ast.Node) (v value) {
	switch node := node.(type) {
	case *ast.ObjectType:
		return fromHCL(node.List)
	case *ast.ObjectList:
		v.shape = block
		for _, item := range node.Items {
			part := fromHCL(item.Val)
			for _, key := range slices.Backward(item.Keys) {
				part.key = fmt.Sprint(key.Token.Value())
				part = value{shape: block, parts: []value{part}}
			}
			v.parts = append(v.parts, part.parts...)
		}
	case *ast.ListType:
		v.shape = list
		for _, item := range node.List {
			v.parts = append(v.parts, fromHCL(item))
		}
	case *ast.LiteralType:
		v.text = fmt.Sprint(node.Token.Value())
	}
	return v
}

// eachBlock visits a block, or each of a list of blocks.
func (v value) eachBlock(visit func(value) error) error {
	if v.shape == block {
		return visit(v)
	}
	if v.shape == single || slices.ContainsFunc(v.parts, func(part value) bool { return part.shape != block }) {
		return fmt.Errorf("%q must be a block", v.key)
	}
	for _, part := range v.parts {
		if err := visit(part); err != nil {
			return err
		}
	}
	return nil
}

// eachEntry visits what a block, or a list of blocks, holds.
func (v value) eachEntry(visit func(value) error) error {
	return v.eachBlock(func(b value) error {
		for _, entry := range b.parts {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	})
}
