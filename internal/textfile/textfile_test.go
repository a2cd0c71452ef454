package textfile

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/shoenig/test/must"
)

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestNormalize(t *testing.T) {
	const clean = "a = \"é😀\uFFFD\"\n\tb\n"
	const windows = "a = \"é😀\uFFFD\"\r\n\tb\r\n"
	for name, c := range map[string]struct{ src, want string }{
		"empty":           {"", ""},
		"clean":           {clean, clean},
		"BOM":             {"\uFEFF" + clean, clean},
		"CRLF":            {windows, clean},
		"converted twice": {"a\r\r\nb", "a\nb"},
		"CR only":         {"a\rb\r", "a\nb\n"},
		"CR in a line":    {"a\rb\r\n", "a\rb\n"},
		"UTF-16LE":        {encodeUTF16(windows, binary.LittleEndian), clean},
		"UTF-16BE":        {encodeUTF16(windows, binary.BigEndian), clean},
	} {
		t.Run(name, func(t *testing.T) {
			src := []byte(c.src)
			got, err := Normalize(src)
			must.NoError(t, err)
			must.Eq(t, c.want, string(got))
			must.Eq(t, c.src, string(src))
		})
	}
}

func TestOtherEncodingsAreRefusedWithThePosition(t *testing.T) {
	long := strings.Repeat("é\r\n", 5000)
	for src, want := range map[string]string{
		"a\r\né\xe9":      "line 2, column 2",
		"\uFEFFab\xe9c":   "line 1, column 3",
		long + "caf\xe9 ": "line 5001, column 4",
	} {
		_, err := Normalize([]byte(src))
		must.ErrorContains(t, err, want+": the text is not valid UTF-8")
	}
}

func TestDecodeUncheckedKeepsOtherBytes(t *testing.T) {
	for src, want := range map[string]string{"": "", "a\xff\r\n": "a\xff\r\n", "\ufeffa\xff": "a\xff", "\xff\xfea\x00": "a"} {
		must.Eq(t, want, string(DecodeUnchecked([]byte(src))))
	}
}

func TestNormalizeDropsRepeatedByteOrderMarks(t *testing.T) {
	got, err := Normalize([]byte("\ufeff\ufeffa\ufeff"))
	must.NoError(t, err)
	must.Eq(t, "a\ufeff", string(got))
}
