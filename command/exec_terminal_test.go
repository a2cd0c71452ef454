package command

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

func TestWrongExecCommandLines(t *testing.T) {
	for line, says := range map[string]string{
		"exec a1":                   "<allocation> <command>...",
		"alloc exec a1 --":          "A command is required",
		"alloc exec -e ab a1 ls":    "single character",
		"exec -t -i=false a1 ls":    "-i must be enabled",
		"exec -t a1 ls":             "not a terminal",
		"exec -group g a1 ls":       "needs -job",
		"action hello":              "A job ID is required",
		"fs -tail -n 1 -c 1 a1 log": "cannot be used together",
	} {
		agent := newFakeAgent(t)
		agent.run(line).is(t, 1, says)
		test.MapEmpty(t, agent.requests)
	}
}
