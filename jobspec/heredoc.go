package jobspec

import (
	"bytes"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// breakHeredocs ends a line of a long heredoc with an empty interpolation now and then,
// which changes neither its value nor any line and column. The parser joins the lines
// between two interpolations by copying, for each line, all that came before.
func breakHeredocs(text []byte, tokens hclsyntax.Tokens) []byte {
	const piecesBetween = 32
	var broken []byte
	copied, pieces := 0, 0
	for _, token := range tokens {
		if pieces++; token.Type != hclsyntax.TokenStringLit {
			pieces = 0
		}
		if pieces < piecesBetween || !bytes.HasSuffix(token.Bytes, []byte("\n")) {
			continue
		}
		// Spaces stay beside the line break for "~" to strip, and "$${" would be an escape.
		line := bytes.TrimRightFunc(token.Bytes, unicode.IsSpace)
		if len(line) == 0 || bytes.ContainsAny(line[len(line)-1:], "$%") {
			continue
		}
		end := token.Range.Start.Byte + len(line)
		broken = append(append(broken, text[copied:end]...), `${""}`...)
		copied, pieces = end, 0
	}
	if broken == nil {
		return text
	}
	return append(broken, text[copied:]...)
}
