package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// parseJSON does not use the HCL library's JSON parser, which keeps no line
// numbers and silently drops whatever follows a missing comma.
func parseJSON(file string, src []byte) (node, error) {
	src = blankTrailingCommas(src)
	r := jsonReader{src: src, decoder: json.NewDecoder(bytes.NewReader(src)), at: place{file, 1}}
	r.decoder.UseNumber()
	root, _, err := r.value(0)
	if err != nil {
		return node{}, err
	}
	if rest := bytes.TrimLeft(src[r.offset:], " \t\r\n"); len(rest) > 0 {
		r.advance(len(src) - len(rest))
		return node{}, r.at.errorf("unexpected text after the closing brace")
	}
	return root, nil
}

// blankTrailingCommas removes commas before a closing bracket, which upstream
// allows and encoding/json does not.
func blankTrailingCommas(src []byte) []byte {
	src = bytes.Clone(src)
	inString := false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case c == '"':
			inString = !inString
		case c == '\\' && inString:
			i++
		case c == ',' && !inString:
			if rest := bytes.TrimLeft(src[i+1:], " \t\r\n"); len(rest) > 0 && (rest[0] == '}' || rest[0] == ']') {
				src[i] = ' '
			}
		}
	}
	return src
}

type jsonReader struct {
	src     []byte
	decoder *json.Decoder
	offset  int
	at      place // of offset
}

func (r *jsonReader) advance(offset int) {
	r.at.line += bytes.Count(r.src[r.offset:offset], []byte("\n"))
	r.offset = offset
}

func (r *jsonReader) token() (json.Token, error) {
	t, err := r.decoder.Token()
	r.advance(int(r.decoder.InputOffset()))
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, r.at.errorf("the JSON ends too early")
	case err != nil:
		return nil, r.at.errorf("invalid JSON: %v", err)
	}
	return t, nil
}

// value reads one value. A null is not present, like a key that is left out.
func (r *jsonReader) value(depth int) (n node, present bool, err error) {
	t, err := r.token()
	n.at = r.at
	switch t := t.(type) {
	case string:
		n.text = t
	case json.Number:
		n.text = t.String()
	case bool:
		n.text = "false"
		if t {
			n.text = "true"
		}
	case json.Delim:
		n.kind = kindList
		if t == '{' {
			n.kind = kindBlock
		}
		n.children, err = r.children(n.kind, depth+1)
	}
	return n, t != nil, err
}

func (r *jsonReader) children(parent kind, depth int) ([]node, error) {
	if depth > maxNesting {
		return nil, r.at.tooDeep()
	}
	var children []node
	for r.decoder.More() {
		var name string
		if parent == kindBlock {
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
			child.name = name
			children = append(children, child)
		}
	}
	_, err := r.token()
	return children, err
}
