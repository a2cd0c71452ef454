// Package textfile turns text files, as editors on any system save them, into
// plain UTF-8 with LF line endings.
package textfile

import (
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the normalized text of a file.
func Read(path string) ([]byte, error) {
	src, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Normalize(src)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Normalize decodes src and turns its line endings into LF.
func Normalize(src []byte) ([]byte, error) {
	text, err := Decode(src)
	// A tool that adds a byte order mark to a file that has one leaves two.
	return unixLineEndings(bytes.TrimLeft(text, "\ufeff")), err
}

// Decode reads UTF-8, or the encoding that a byte order mark names, and drops the mark.
func Decode(src []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), src)
	if err != nil {
		return nil, fmt.Errorf("%s: the text is not valid UTF-8; save the file as UTF-8", positionAfter(text))
	}
	return text, nil
}

// DecodeUnchecked is Decode for a format whose own parser accepts bytes that are not UTF-8.
func DecodeUnchecked(src []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), src) // UTF-16 is repaired, never refused
	return text
}

// unixLineEndings also handles CR CR LF, which converting a file twice leaves
// behind, and files whose only line ending is CR.
func unixLineEndings(text []byte) []byte {
	if bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	if bytes.IndexByte(text, '\n') < 0 {
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	out := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		out = append(out, bytes.TrimRight(line, "\r\n")...)
		if line[len(line)-1] == '\n' {
			out = append(out, '\n')
		}
	}
	return out
}

func positionAfter(text []byte) string {
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(text, []byte("\n"))+1, utf8.RuneCount(lastLine)+1)
}
