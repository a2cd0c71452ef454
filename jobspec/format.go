package jobspec

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// Format lays out any HCL file in the canonical style, as plain UTF-8 with LF
// line endings. It refuses a file that does not parse.
func Format(src []byte, filename string) ([]byte, error) {
	text, err := cleanText(src, filename)
	if err != nil {
		return nil, err
	}
	ev := newEvaluator(false)
	body := ev.parseFile(text, filename)
	if ev.failed() {
		return nil, ev.err()
	}
	if _, native := body.(*hclsyntax.Body); !native {
		return text, nil
	}
	return hclwrite.Format(text), nil
}
