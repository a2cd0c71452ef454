package jobspec

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// size measures a value. Every collection, and each thing in it, is one of the values.
type size struct{ values, text int }

// maxCallSize bounds the arguments of one call together, and its result. The text is four
// times the largest job, and the values are as many as a JSON file may hold.
var maxCallSize = size{values: maxTokens, text: 16 << 20}

// call is the function call in progress.
type call struct {
	name string
	// expected is how much its guard has found that the result will grow.
	expected size
}

// bound wraps a function in the limits on one call. Every function passes through here,
// so one whose result is in proportion to its arguments needs nothing else.
func (b *budget) bound(name string, fn function.Function) function.Function {
	// No value has marks, and looking for them copies it.
	params, varParam := slices.Clone(fn.Params()), fn.VarParam()
	for i := range params {
		params[i].AllowMarked = true
	}
	if varParam != nil {
		varParam.AllowMarked = true
	}
	return function.New(&function.Spec{
		Params:   params,
		VarParam: varParam,
		// The function's own type check may do all the work, as those of the decoders do.
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			outer := b.call
			b.call = call{name: name}
			defer func() { b.call = outer }()
			return b.callWithinLimits(fn, guards[name], args)
		},
	})
}

func (b *budget) callWithinLimits(fn function.Function, guard func(*budget, []cty.Value), args []cty.Value) (cty.Value, error) {
	if !b.checkSize("The arguments have", b.sizeOf(args...)) {
		return cty.NilVal, alreadyReported
	}
	if guard != nil {
		if slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsWhollyKnown() }) {
			return cty.DynamicVal, nil
		}
		guard(b, args)
	}
	if b.stopped {
		return cty.NilVal, alreadyReported
	}
	result, err := fn.Call(args)
	if err == nil && !b.checkSize("The result has", b.sizeOf(result)) {
		return cty.NilVal, alreadyReported
	}
	return result, err
}

// expect is how a guard announces a part of the result, before the function builds it.
// It counts as work too, since try() can repeat a call that builds it and then fails.
func (b *budget) expect(values, text int) bool {
	b.call.expected.values += values
	b.call.expected.text += text
	return b.checkSize("The result would have", b.call.expected) && b.spend(b.at, values, text)
}

func (b *budget) checkSize(subject string, s size) bool {
	switch {
	case s.values > b.callLimit.values:
		b.exceed(b.at, "%s more than %d values.", subject, b.callLimit.values)
	case s.text > b.callLimit.text:
		b.exceed(b.at, "%s more than %d MiB of text.", subject, b.callLimit.text>>20)
	}
	return !b.stopped
}

// sizeOf stops counting past the limit. It refuses a collection or a number that is too long.
func (b *budget) sizeOf(values ...cty.Value) (s size) {
	for _, value := range values {
		walk(value, 0, func(part cty.Value, key string, _ int) bool {
			if part.Type() == cty.Number { // it may have been a string until now
				b.checkNumber(b.at, part)
			}
			s.values++
			s.text += len(key) + len(textOf(part)) + longDigitsOf(part)
			return s.values <= b.callLimit.values && b.checkLength(b.at, length(part))
		})
	}
	return s
}

// walk visits a value and all that is in it, until visit returns false. The key is empty in a list.
func walk(value cty.Value, depth int, visit func(part cty.Value, key string, depth int) bool) bool {
	return visit(value, "", depth) && walkElements(value, depth+1, visit)
}

func walkElements(value cty.Value, depth int, visit func(cty.Value, string, int) bool) bool {
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return true
	}
	for key, element := range value.Elements() {
		name := ""
		if hasKeys(value) {
			name = key.AsString()
		}
		if !visit(element, name, depth) || !walkElements(element, depth+1, visit) {
			return false
		}
	}
	return true
}

func hasKeys(value cty.Value) bool { return value.Type().IsMapType() || value.Type().IsObjectType() }

// textOf is empty for anything but a string.
func textOf(value cty.Value) string {
	if value.Type() != cty.String || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

// longDigitsOf is about how many digits a number such as 1e900 or 1/3 has when it
// becomes text. It is 0 for a number that fits in 64 bits, and for any other value.
func longDigitsOf(value cty.Value) int {
	if value.Type() != cty.Number || !value.IsKnown() || value.IsNull() {
		return 0
	}
	number := value.AsBigFloat()
	exponent := number.MantExp(nil)
	if bits := max(exponent, int(number.MinPrec())-min(exponent, 0)); bits > 64 {
		return bits / 3
	}
	return 0
}
