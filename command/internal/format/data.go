package format

import (
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/hashicorp/go-msgpack/v2/codec"
)

// JSON prints a value for -json: with sorted keys, an indent of four, and null
// for a time that is unset.
func JSON(value any) (string, error) {
	handle := &codec.JsonHandle{Indent: 4, HTMLCharsAsIs: true}
	handle.Canonical = true
	var out []byte
	err := codec.NewEncoderBytes(&out, handle).Encode(value)
	return string(out), err
}

// Template prints a value through a Go template, for -t. Sprig's functions are
// there with the prefix "sprig_", as upstream has them, and without it.
func Template(text string, value any) (string, error) {
	funcs := template.FuncMap{}
	for name, fn := range sprig.TxtFuncMap() {
		funcs["sprig_"+name] = fn
		funcs[name] = fn
	}
	delete(funcs, "slice") // the built-in one also cuts strings

	parsed, err := template.New("").Funcs(funcs).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, value)
	return out.String(), err
}
