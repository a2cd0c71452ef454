// Package measure estimates the cost of decoding, storing or compiling an input,
// so that one that is too large can be refused first.
package measure

import (
	"reflect"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Shape describes the size of a JSON text.
type Shape struct {
	Depth   int
	Objects int
	// Values counts the members of objects and arrays, and an empty one as one.
	Values int
}

// JSON measures a text, valid or not, without decoding it.
func JSON(text []byte) (shape Shape) {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if c == '{' {
				shape.Objects++
			}
			depth++
			shape.Depth, shape.Values = max(shape.Depth, depth), shape.Values+1
		case c == '}' || c == ']':
			depth--
		case c == ',':
			shape.Values++
		}
	}
	return shape
}

// Text adds up the lengths of the strings in a value that has no cycle. A shared
// string counts at each use, as it would once encoded.
func Text[T any](value T) int { return text(reflect.ValueOf(value)) }

func text(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		return text(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += text(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			bytes += text(v.Index(i))
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			bytes += text(key) + text(element)
		}
	}
	return bytes
}

// MaxPatternSize is the most that the regular expressions of one request may
// add up to. They then compile to about 4 MB.
const MaxPatternSize = 100_000

// Pattern returns the size of a regular expression with its repeats written
// out: about 1000 for "a{1000}". Compiling takes time and memory in step with
// that, and so does matching each byte. Its error is that of regexp.Compile,
// except that a pattern which is plainly past MaxPatternSize is not parsed.
func Pattern(pattern string) (int, error) {
	size := len(pattern) + classes(pattern)
	if size > MaxPatternSize {
		return size, nil
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return size, err
	}
	return max(size, expanded(tree)), nil
}

// classes estimates the cost of parsing: a Unicode class is a table of ranges, and where
// case is ignored the parser visits each character of a range.
func classes(pattern string) int {
	const perTable, perWideRange = 100, 1000
	size := perTable * (strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	if !strings.Contains(pattern, "(?") {
		return size
	}
	for i := range len(pattern) - 1 {
		if rest := pattern[i+1:]; pattern[i] == '-' && (rest[0] >= utf8.RuneSelf || strings.HasPrefix(rest, `\x{`)) {
			size += perWideRange
		}
	}
	return size
}

// expanded cannot overflow: the parser refuses repeats that multiply past 1000.
func expanded(tree *syntax.Regexp) int {
	size := 0
	for _, part := range tree.Sub {
		size += expanded(part)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpRepeat:
		return size * max(tree.Min, tree.Max, 1)
	}
	return size + 1
}
