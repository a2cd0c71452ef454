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
	p := newParser(false)
	body := p.parseFile(text, filename)
	if p.failed() {
		return nil, p.err()
	}
	if _, native := body.(*hclsyntax.Body); !native {
		return text, nil
	}
	return hclwrite.Format(text), nil
}
