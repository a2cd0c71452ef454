package hcltree

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// ParseJSON parses one JSON value. It does not use the HCL library's JSON parser,
// which keeps no line numbers and silently drops whatever follows a missing comma.
func ParseJSON(src []byte, options Options) (Node, error) {
	r := jsonReader{options: options, src: src, decoder: json.NewDecoder(bytes.NewReader(src)), pos: Pos{options.Source, 1}}
	r.decoder.UseNumber()
	root, _, err := r.value(0)
	if err != nil {
		return Node{}, err
	}
	if rest := bytes.TrimLeft(src[r.offset:], " \t\r\n"); len(rest) > 0 {
		r.advance(len(src) - len(rest))
		return Node{}, errorAt(r.pos, BadGrammar, "unexpected text after the closing brace")
	}
	return root, nil
}

type jsonReader struct {
	options Options
	src     []byte
	decoder *json.Decoder
	offset  int
	pos     Pos // of offset
}

func (r *jsonReader) advance(offset int) {
	r.pos.Line += bytes.Count(r.src[r.offset:offset], []byte("\n"))
	r.offset = offset
}

func (r *jsonReader) token() (json.Token, error) {
	t, err := r.decoder.Token()
	r.advance(int(r.decoder.InputOffset()))
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errorAt(r.pos, BadGrammar, "the JSON ends too early")
	case err != nil:
		return nil, errorAt(r.pos, BadGrammar, "invalid JSON: %v", err)
	}
	return t, nil
}

// value reads one value. It reports a null as not present, unless NullAsList is set.
func (r *jsonReader) value(depth int) (n Node, present bool, err error) {
	t, err := r.token()
	n.Pos = r.pos
	switch t := t.(type) {
	case string:
		n.Text = t
	case json.Number:
		n.Text = t.String()
	case bool:
		n.Text = "false"
		if t {
			n.Text = "true"
		}
	case nil:
		n.Kind = List
		return n, r.options.NullAsList, err
	case json.Delim:
		n.Kind = List
		if t == '{' {
			n.Kind = Block
		}
		n.Children, err = r.members(n.Kind, depth+1)
	}
	return n, true, err
}

func (r *jsonReader) members(parent Kind, depth int) ([]Node, error) {
	if depth > r.options.MaxDepth {
		return nil, tooDeep(r.pos, r.options.MaxDepth)
	}
	var children []Node
	for r.decoder.More() {
		var name string
		if parent == Block {
			t, err := r.token()
			if err != nil {
				return nil, err
			}
			name, _ = t.(string)
		}
		child, present, err := r.value(depth)
		if err != nil {
			return nil, err
		}
		if present {
			child.Name = name
			children = append(children, child)
		}
	}
	_, err := r.token()
	return children, err
}
