package jobspec

import (
	"bytes"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/drover/drover/internal/textfile"
)

// parseFile reads HCL in its native or its JSON syntax. It returns nil after
// an error.
func (ev *evaluator) parseFile(text []byte, filename string) hcl.Body {
	ev.sources[filename] = text

	var file *hcl.File
	var diags hcl.Diagnostics
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if offset := findJSONOverLimit(text); offset >= 0 {
			ev.exceed(locate(filename, text, offset).hclRange(), "%v", errJSONOverLimit)
			return nil
		}
		file, diags = hcljson.Parse(text, filename)
		if len(diags) > 1 {
			// The root is an object; this only follows from the real error.
			diags = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d.Summary == "Root value must be object" })
		}
	} else {
		text = textfile.EndLastLine(text)
		tokens := ev.tokens(hclsyntax.LexConfig, text, filename, hcl.InitialPos)
		if tokens == nil {
			return nil
		}
		text = breakHeredocs(text, tokens)
		ev.sources[filename] = text
		if file, diags = hclsyntax.ParseConfig(text, filename, hcl.InitialPos); diags.HasErrors() {
			if line := textfile.FindSpacesAfterHeredoc(text); line > 0 {
				at := hcl.Pos{Line: line, Column: 1}
				ev.fail(hcl.Range{Filename: filename, Start: at, End: at}, "Invalid heredoc", "%s.", textfile.SpacesAfterHeredoc)
			}
		}
	}
	if !ev.check(diags) {
		return nil
	}
	return file.Body
}

var closingTokens = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// bracket is an open bracket or quote.
type bracket struct {
	closer hclsyntax.TokenType
	// The operators and template directives in progress, here and in the
	// enclosing brackets; the parser recurses for each.
	chain, outerChain int
}

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// lexClosed lexes text with "*/" appended, and reports whether it ends in an unclosed
// comment. Otherwise the lexer would search to the end again from each further "/*".
func (lex lexer) lexClosed(text []byte, filename string, start hcl.Pos) (_ hclsyntax.Tokens, unclosed bool) {
	tokens, _ := lex(slices.Concat(text, []byte(" */")), filename, start)
	end := start.Byte + len(text)
	tokens = slices.DeleteFunc(tokens, func(t hclsyntax.Token) bool { return t.Range.Start.Byte >= end })
	if len(tokens) == 0 {
		return tokens, false
	}
	last := tokens[len(tokens)-1]
	return tokens, last.Type == hclsyntax.TokenComment && bytes.HasPrefix(last.Bytes, []byte("/*")) && last.Range.End.Byte > end
}

// checkSource refuses text that the HCL parser cannot handle.
func (ev *evaluator) checkSource(lex lexer, text []byte, filename string, start hcl.Pos) bool {
	return ev.tokens(lex, text, filename, start) != nil
}

// tokens lexes text, and returns nil if it passes a limit. A token takes about a
// hundred bytes of memory, so it lexes growing prefixes to find too many early.
func (ev *evaluator) tokens(lex lexer, text []byte, filename string, start hcl.Pos) hclsyntax.Tokens {
	for end := maxTokens; ; end += maxTokens {
		tokens, unclosed := lex.lexClosed(text[:min(end, len(text))], filename, start)
		switch {
		case len(tokens) > maxTokens:
			ev.exceed(tokens[maxTokens].Range, "The file has more than %d words and symbols.", maxTokens)
			return nil
		case end < len(text):
		case unclosed:
			ev.stop(tokens[len(tokens)-1].Range, "Unterminated comment", "This /* has no */.")
			return nil
		case ev.checkNesting(tokens) && ev.checkStrings(tokens):
			return tokens
		default:
			return nil
		}
	}
}

// checkStrings charges for the HCL parser's joining of a string's pieces, such as
// its lines, which takes quadratic time.
func (ev *evaluator) checkStrings(tokens hclsyntax.Tokens) bool {
	const bytesPerPiece = 16
	joined := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit:
			joined += len(token.Bytes) + bytesPerPiece
		default:
			joined = 0
		}
		if ev.joinedBytes += int64(joined); ev.joinedBytes > maxJoinedBytes {
			ev.exceed(token.Range, "The strings and heredocs have too many lines; read long text with file().")
			return false
		}
	}
	return true
}

// checkNesting refuses nesting that would overflow the HCL parser's stack,
// which cannot be recovered from. Other errors are left to the parser.
func (ev *evaluator) checkNesting(tokens hclsyntax.Tokens) bool {
	open := []bracket{{closer: hclsyntax.TokenEOF}}
	for i, token := range tokens {
		top := &open[len(open)-1]
		switch token.Type {
		case hclsyntax.TokenEOF:
		case top.closer:
			open = open[:len(open)-1]
		case hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenStar:
			top.chain++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			top.chain = top.outerChain
		case hclsyntax.TokenTemplateControl:
			top.chain = max(top.outerChain, top.chain+directiveNesting(tokens[i+1:]))
		case hclsyntax.TokenNumberLit:
			if len(token.Bytes) > maxNumberDigits {
				ev.exceed(token.Range, "A number has more than %d digits.", maxNumberDigits)
			}
		}
		if top.chain > maxChain {
			ev.exceed(token.Range, "An expression chains more than %d operations.", maxChain)
		}
		if closer, opens := closingTokens[token.Type]; opens {
			if len(open) > maxNesting {
				ev.exceed(token.Range, "Blocks and brackets are nested more than %d levels deep.", maxNesting)
			}
			open = append(open, bracket{closer: closer, chain: top.chain, outerChain: top.chain})
		}
		if ev.stopped {
			return false
		}
	}
	return true
}

// directiveNesting is 1 if the tokens after "%{" open a section of a
// template, and -1 if they close one.
func directiveNesting(tokens hclsyntax.Tokens) int {
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment || token.Type == hclsyntax.TokenNewline {
			continue
		}
		switch string(token.Bytes) {
		case "if", "for":
			return 1
		case "endif", "endfor":
			return -1
		}
		break
	}
	return 0
}
