package format

import (
	"regexp"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

// Wrap fills and indents paragraphs. One that starts with a space keeps its lines.
func Wrap(text string, indent int) string {
	const width = 79
	margin := strings.Repeat(" ", indent)
	var paragraphs []string
	for p := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if !strings.HasPrefix(p, " ") {
			p = wordwrap.WrapString(strings.Join(strings.Fields(p), " "), uint(width-indent))
		}
		paragraphs = append(paragraphs, margin+strings.ReplaceAll(p, "\n", "\n"+margin))
	}
	return strings.Join(paragraphs, "\n\n")
}

// InParens returns " (remark)", or nothing for an empty remark.
func InParens(remark string) string {
	if remark == "" {
		return ""
	}
	return " (" + Text(remark) + ")"
}

// ShellQuote makes one word of s for a POSIX shell.
func ShellQuote(s string) string {
	if plain, _ := regexp.MatchString(`^[\w@%+=:,./-]+$`, s); plain {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
