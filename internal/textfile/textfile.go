// Package textfile turns text files, as editors on any system save them, into
// plain UTF-8 with LF line endings.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	markUTF8    = []byte{0xEF, 0xBB, 0xBF}
	markUTF16LE = []byte{0xFF, 0xFE}
	markUTF16BE = []byte{0xFE, 0xFF}
	markUTF32LE = []byte{0xFF, 0xFE, 0, 0}
	markUTF32BE = []byte{0, 0, 0xFE, 0xFF}
)

// Normalize strips a UTF-8 byte order mark, decodes UTF-16 that starts with
// one, and turns CRLF into LF. It refuses binary data and other encodings,
// naming the line and column. It never changes src, but may return part of it.
func Normalize(src []byte) ([]byte, error) {
	text, err := decode(src)
	if err != nil {
		return nil, err
	}
	for bytes.HasPrefix(text, markUTF8) {
		text = text[len(markUTF8):]
	}
	text = unixLineEndings(text)
	if err := checkText(text); err != nil {
		return nil, err
	}
	return text, nil
}

func decode(src []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(src, markUTF32LE), bytes.HasPrefix(src, markUTF32BE):
		return nil, errors.New("the file is UTF-32 text; save it as UTF-8")
	case bytes.HasPrefix(src, markUTF16LE):
		return decodeUTF16(src[2:], binary.LittleEndian)
	case bytes.HasPrefix(src, markUTF16BE):
		return decodeUTF16(src[2:], binary.BigEndian)
	}
	return src, nil
}

func decodeUTF16(src []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(src)/2)
	for ; len(src) >= 2; src = src[2:] {
		r := rune(order.Uint16(src))
		if utf16.IsSurrogate(r) {
			var low rune
			if len(src) >= 4 {
				src = src[2:]
				low = rune(order.Uint16(src))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, fmt.Errorf("%s: invalid UTF-16 text; save the file as UTF-8", positionAfter(text))
			}
		}
		text = utf8.AppendRune(text, r)
	}
	if len(src) != 0 {
		return nil, fmt.Errorf("%s: the UTF-16 text ends in the middle of a character", positionAfter(text))
	}
	return text, nil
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

func checkText(text []byte) error {
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return fmt.Errorf("%s: found a NUL byte, so the file is binary, or UTF-16 without a byte order mark; it must be UTF-8 text",
			positionAfter(text[:i]))
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("%s: byte 0x%02X is not valid UTF-8; save the file as UTF-8 text", positionAfter(text[:i]), text[i])
		}
		i += size
	}
	return nil
}

func positionAfter(text []byte) string {
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(text, []byte("\n"))+1, utf8.RuneCount(lastLine)+1)
}
