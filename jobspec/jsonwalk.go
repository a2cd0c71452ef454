package jobspec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
)

// position is an offset in a file.
type position struct {
	filename string
	text     []byte
	offset   int
}

func locate(filename string, text []byte, offset int) position {
	return position{filename, text, min(max(offset, 0), len(text))}
}

func (p position) hclRange() hcl.Range {
	before := p.text[:p.offset]
	pos := hcl.Pos{
		Byte:   p.offset,
		Line:   bytes.Count(before, []byte("\n")) + 1,
		Column: utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1,
	}
	return hcl.Range{Filename: p.filename, Start: pos, End: pos}
}

func (p position) String() string {
	start := p.hclRange().Start
	return fmt.Sprintf("%s:%d,%d", p.filename, start.Line, start.Column)
}

var errJSONOverLimit = fmt.Errorf("the JSON is nested more than %d levels deep, or has more than %d values or a number of more than %d digits",
	maxNesting, maxTokens, maxNumberDigits)

// findJSONOverLimit returns the offset where JSON, valid or not, passes the limits,
// or -1.
func findJSONOverLimit(text []byte) int {
	depth, digits, values, inString := 0, 0, 0, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		if digits++; inString || c < '0' || c > '9' {
			digits = 0
		}
		switch {
		case inString && c == '\\':
			i++
		case inString:
			inString = c != '"' && c >= ' ' // HCL's scanner also ends a string at a control character
		case c == '"':
			inString = true
		case c == '[' || c == '{':
			depth++
			values++
		case c == ',':
			values++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		}
		if depth > maxNesting || digits > maxNumberDigits || values > maxTokens {
			return i
		}
	}
	return -1
}

// member is a field of a JSON object or an element of an array.
type member struct {
	parent     reflect.Type // the struct, map or slice that it decodes into
	typ        reflect.Type // nil if a struct has no such field
	name       string       // empty in an array
	start, end int          // offsets, from the name to the end of the value
	null       bool
}

// walkJSON visits the members of valid JSON that decodes into a value of type
// t, each after its own members. It visits nothing inside untyped values.
func walkJSON(text []byte, t reflect.Type, visit func(member)) error {
	w := jsonWalker{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), visit: visit}
	w.decoder.UseNumber()
	_, err := w.value(t)
	return err
}

type jsonWalker struct {
	text    []byte
	decoder *json.Decoder
	visit   func(member)
}

func (w *jsonWalker) value(t reflect.Type) (null bool, err error) {
	token, err := w.decoder.Token()
	opener, nested := token.(json.Delim)
	if err != nil || !nested {
		return token == nil, err
	}
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for w.decoder.More() {
		rest := w.text[w.decoder.InputOffset():]
		m := member{parent: t, start: len(w.text) - len(bytes.TrimLeft(rest, ", \t\r\n"))}
		if opener == '{' {
			if token, err = w.decoder.Token(); err != nil {
				return false, err
			}
			m.name, _ = token.(string)
		}
		m.typ = memberType(t, m.name)
		if m.null, err = w.value(m.typ); err != nil {
			return false, err
		}
		if m.end = int(w.decoder.InputOffset()); t != nil && t.Kind() != reflect.Interface {
			w.visit(m)
		}
	}
	_, err = w.decoder.Token()
	return false, err
}

func memberType(parent reflect.Type, name string) reflect.Type {
	if parent == nil {
		return nil
	}
	switch parent.Kind() {
	case reflect.Slice, reflect.Map:
		return parent.Elem()
	case reflect.Struct:
		field, found := parent.FieldByName(name)
		if !found {
			field, found = parent.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) })
		}
		if found && field.Tag.Get("json") != "-" {
			return field.Type
		}
	}
	return nil
}
