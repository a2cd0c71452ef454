package textfile

import (
	"bytes"
	"regexp"
	"slices"
)

// EndLastLine adds the line break that both HCL parsers want after a heredoc that ends the file.
func EndLastLine(text []byte) []byte {
	if bytes.HasSuffix(text, []byte("\n")) || !bytes.Contains(text, []byte("<<")) {
		return text
	}
	return slices.Concat(text, []byte("\n"))
}

// SpacesAfterHeredoc is the advice for what FindSpacesAfterHeredoc finds.
const SpacesAfterHeredoc = "remove the spaces at the end of this line: nothing may follow the word that opens a heredoc"

// FindSpacesAfterHeredoc looks in HCL that does not parse for a cause that
// no editor shows and neither parser names. It returns the line, or 0.
func FindSpacesAfterHeredoc(text []byte) int {
	found := regexp.MustCompile(`[=,(\[][ \t]*<<-?[\w-]+[ \t]+\n`).FindIndex(text)
	if found == nil {
		return 0
	}
	return bytes.Count(text[:found[1]], []byte("\n"))
}
