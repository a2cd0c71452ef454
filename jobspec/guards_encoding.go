package jobspec

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"

	"github.com/drover/drover/internal/measure"
)

// countAny counts the bytes of text that are among some ASCII characters.
func countAny(text, characters string) (n int) {
	for _, c := range characters {
		n += strings.Count(text, string(c))
	}
	return n
}

// guardCSV reads the rows without keeping them. Each becomes an object that repeats the header.
func guardCSV(b *budget, args []cty.Value) {
	text := args[0].AsString()
	// Even one row takes the reader far more memory than its commas do.
	if !b.expect(strings.Count(text, ","), 0) {
		return
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.ReuseRecord = true
	header, err := reader.Read()
	if err != nil || !b.checkLength(b.at, len(header)) {
		return // the function reports the error
	}
	names := len(strings.Join(header, ""))
	for rows := 1; ; rows++ {
		if _, err := reader.Read(); err != nil || !b.checkLength(b.at, rows) || !b.expect(2, names) {
			return
		}
	}
}

func guardJSON(b *budget, args []cty.Value) {
	text := args[0].AsString()
	if findJSONOverLimit([]byte(text)) >= 0 {
		b.exceed(b.at, "%v", errJSONOverLimit)
	}
	// The decoder keeps a copy of the text for each level that it is in.
	if limit := 2 * b.callLimit.text; measure.NestedBytes(text) > limit {
		b.exceed(b.at, "The JSON has more than %d MiB of text, if each byte counts once for every bracket around it.", limit>>20)
	}
	b.spend(b.at, strings.Count(text, ","), 0)
}

// guardYAML charges for the document with its aliases written out.
func guardYAML(b *budget, args []cty.Value) {
	text := textOf(args[0])
	// Counting the values takes a tree of them all. Each needs one of these marks, and so does a comment.
	if countAny(text, ",:-?[{#") > b.callLimit.values {
		b.exceed(b.at, `The YAML has more than %d of the marks ",:-?[{#", which can start values.`, b.callLimit.values)
		return
	}
	var document yaml.Node
	err := yaml.NewDecoder(strings.NewReader(text)).Decode(&document)
	switch {
	case err == nil:
		expectYAML(b, &document, 0)
	case errors.Is(err, io.EOF):
	case strings.Contains(text, "*") || strings.Contains(err.Error(), "max depth"):
		// Its expanded size is unknown, so the function must not be called.
		b.stop(b.at, "Invalid YAML", "%v.", err)
	}
}

func expectYAML(b *budget, node *yaml.Node, depth int) bool {
	if depth > maxNesting {
		b.exceed(b.at, "A value is nested more than %d levels deep.", maxNesting)
	}
	if !b.expect(1, len(node.Value)) {
		return false
	}
	if node.Alias != nil {
		return expectYAML(b, node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if !expectYAML(b, child, depth+1) {
			return false
		}
	}
	return true
}

// escapedLength is about the length of a text between the quotes of JSON or YAML.
func escapedLength(text string) int {
	n := len(text)
	for _, c := range text {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\t' || c == '\r':
			n++
		case c == '<' || c == '>' || c == '&' || c > 0xffff || !unicode.IsPrint(c):
			n += len(`\u0000`)
		}
	}
	return n
}

// jsonLength is about the length of a value as JSON.
func jsonLength(value cty.Value) (n int) {
	walk(value, 0, func(part cty.Value, key string, _ int) bool {
		n += escapedLength(key) + escapedLength(textOf(part)) + longDigitsOf(part) + len(`"",`)
		return true
	})
	return n
}

func guardJSONEncode(b *budget, args []cty.Value) { b.expect(0, jsonLength(args[0])) }

// guardYAMLEncode adds the indentation of each line. The encoder breaks a long text at a
// space once a line is full, which past some depth is at every space.
func guardYAMLEncode(b *budget, args []cty.Value) {
	const width = 80
	b.expect(0, jsonLength(args[0]))
	walk(args[0], 0, func(part cty.Value, key string, depth int) bool {
		text, indent := textOf(part), 2*depth
		folds := min(countAny(key, " ")+countAny(text, " "), (escapedLength(key)+escapedLength(text))/max(width-indent, 1))
		return b.expect(0, product(indent, 1+folds+countAny(key, "\n")+countAny(text, "\n")))
	})
}

func guardURLEncode(b *budget, args []cty.Value) {
	text, escaped := args[0].AsString(), 0
	for _, c := range []byte(text) {
		if c >= utf8.RuneSelf || !unicode.IsLetter(rune(c)) && !unicode.IsDigit(rune(c)) && !strings.ContainsRune(" -_.~", rune(c)) {
			escaped++
		}
	}
	b.expect(0, len(text)+2*escaped)
}
