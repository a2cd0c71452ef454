package console

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/shoenig/test"
)

func TestEscapeSequence(t *testing.T) {
	for _, tc := range []struct {
		typed, sent string
		leaves      bool
	}{
		{"~.ls", "", true},
		{"ls\r~.", "ls\r", true},
		{"ls ~.\r", "ls ~.\r", false},
		{"~~.", "~.", false},
		{"~/bin\n", "~/bin\n", false},
		{"~\r~.", "~\r", true},
	} {
		for _, keys := range []io.Reader{strings.NewReader(tc.typed), iotest.OneByteReader(strings.NewReader(tc.typed))} {
			sent, err := io.ReadAll(newEscapeReader(keys, '~'))
			test.Eq(t, tc.sent, string(sent))
			test.Eq(t, tc.leaves, errors.Is(err, errEscaped), test.Sprintf("%q", tc.typed))
		}
	}
}
