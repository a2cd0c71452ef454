package hcltree

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/drover/drover/internal/textfile"
)

const maxFileDepth = 32

// IsJSON tells JSON from HCL by content, as upstream does, and not by file name.
func IsJSON(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// ParseFile parses a hand-edited HCL or JSON file. It accepts any encoding and
// line ending that textfile does, and trailing commas in JSON.
func ParseFile(name string, src []byte) (Node, error) {
	text, err := textfile.Normalize(src)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", name, err)
	}
	options := Options{Source: name, MaxDepth: maxFileDepth}
	if IsJSON(text) {
		return ParseJSON(blankTrailingCommas(text), options)
	}
	root, err := ParseHCL(textfile.EndLastLine(text), options)
	if err != nil {
		if line := textfile.FindSpacesAfterHeredoc(text); line > 0 {
			err = errors.Join(fmt.Errorf("%s: %s", Pos{name, line}, textfile.SpacesAfterHeredoc), err)
		}
	}
	return root, err
}

// blankTrailingCommas replaces by spaces the commas before a closing bracket,
// which upstream allows and encoding/json does not.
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
