package refdoc

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// None is the default of a key that has no value unless it is set.
const None = "none"

// TypeName says how a value of a Go type is written in a file.
func TypeName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return TypeName(t.Elem())
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case kind == reflect.Bool:
		return "bool"
	case kind >= reflect.Int && kind <= reflect.Float64:
		return "number"
	case kind == reflect.Map:
		return "map"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.String:
		return "list of strings"
	}
	return "string"
}

// Literal writes a value as a file would, in backticks.
func Literal(v reflect.Value) string {
	if v.Kind() == reflect.Pointer && v.IsNil() && v.Type().Elem().Kind() == reflect.Bool {
		return "`false`"
	}
	if v = reflect.Indirect(v); !v.IsValid() {
		return None
	}
	switch name := TypeName(v.Type()); {
	case name == "duration":
		text := time.Duration(v.Int()).String()
		for _, zeros := range []string{"m0s", "h0m"} {
			if strings.HasSuffix(text, zeros) {
				text = text[:len(text)-2]
			}
		}
		return "`" + strconv.Quote(text) + "`"
	case name == "bool" || name == "number":
		return fmt.Sprintf("`%v`", v)
	case v.IsZero() || v.Kind() != reflect.Struct && v.Len() == 0:
		return None
	}
	return strings.ReplaceAll(fmt.Sprintf("`%q`", v), `" "`, `", "`)
}
