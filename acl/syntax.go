package acl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/textfile"
)

// Limits of one policy's text.
const (
	MaxPolicyBytes = 512 << 10
	maxNesting     = 16
)

// parseText is stricter than hcltree.ParseFile. Policies are stored as text, so
// every server of every version must agree on which of them parse.
func parseText(policy string) (hcltree.Node, error) {
	if len(policy) > MaxPolicyBytes {
		return hcltree.Node{}, fmt.Errorf("the rules are larger than the limit of %d KiB", MaxPolicyBytes>>10)
	}
	text, err := textfile.Decode([]byte(policy))
	if err != nil {
		return hcltree.Node{}, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	parse := hcltree.ParseHCL
	if hcltree.IsJSON(text) {
		if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
			return hcltree.Node{}, fmt.Errorf("invalid JSON: %w", err)
		}
		parse = hcltree.ParseJSON
	}
	// A null keeps its key, so that a misspelt key is refused whatever its value.
	root, err := parse(text, hcltree.Options{MaxDepth: maxNesting, NullAsList: true})
	if syntax, ok := errors.AsType[*hcltree.SyntaxError](err); ok {
		err = policyError(syntax)
	}
	return root, err
}

// policyError words a syntax error for a policy, which has no file name.
func policyError(e *hcltree.SyntaxError) error {
	switch {
	case e.Kind == hcltree.BadToken:
		return fmt.Errorf("line %d: %w", e.Pos.Line, e.Cause)
	case e.Kind == hcltree.BadString:
		return errors.New("a string is malformed")
	case e.Kind == hcltree.MissingValue:
		return errors.New(`the rules end after "="`)
	case e.Cause != nil:
		return e.Cause
	}
	return errors.New(e.Message)
}

// eachBlock visits a block, or each of a list of blocks.
func eachBlock(v hcltree.Node, visit func(hcltree.Node) error) error {
	if v.Kind == hcltree.Block {
		return visit(v)
	}
	if v.Kind == hcltree.Scalar || slices.ContainsFunc(v.Children, func(part hcltree.Node) bool { return part.Kind != hcltree.Block }) {
		return fmt.Errorf("%q must be a block", v.Name)
	}
	for _, part := range v.Children {
		if err := visit(part); err != nil {
			return err
		}
	}
	return nil
}

// eachEntry visits what a block, or a list of blocks, holds.
func eachEntry(v hcltree.Node, visit func(hcltree.Node) error) error {
	return eachBlock(v, func(b hcltree.Node) error {
		for _, entry := range b.Children {
			if err := visit(entry); err != nil {
				return err
			}
		}
		return nil
	})
}
