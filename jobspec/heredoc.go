package jobspec

import (
	"bytes"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// breakHeredocs appends an empty interpolation to about every 32nd line of a heredoc,
// because the parser takes quadratic time to join the lines between two interpolations.
// That changes neither the value nor any line and column.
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
