package taskenv

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/drover/drover/internal/measure"
)

// maxNestedJSONBytes allows the longest text to be 16 levels deep.
const maxNestedJSONBytes = 16 * maxExpansion

// jsonDecode refuses a text first if decoding it would take far more memory than its result does.
var jsonDecode = function.New(&function.Spec{
	Params: stdlib.JSONDecodeFunc.Params(),
	Type:   function.StaticReturnType(cty.DynamicPseudoType),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if measure.NestedBytes(args[0].AsString()) > maxNestedJSONBytes {
			return cty.NilVal, fmt.Errorf("the JSON has more than %d MiB, if each byte counts once for every bracket around it", maxNestedJSONBytes>>20)
		}
		return stdlib.JSONDecodeFunc.Call(args)
	},
})
