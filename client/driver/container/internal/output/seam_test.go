package output

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/client/logfile"
)

func numberedLines(from, to int) (lines []string) {
	for i := from; i <= to; i++ {
		lines = append(lines, fmt.Sprintln("line", i))
	}
	return lines
}

func TestSeam(t *testing.T) {
	const ok = "ok\n"
	join := func(lines []string) string { return strings.Join(lines, "") }
	oks := func(n int) []string { return strings.SplitAfter(strings.Repeat(ok, n), "\n")[:n] }
	// The engine's entries have the times 1, 2 and so on.
	for name, c := range map[string]struct {
		logged    []string
		copied    string
		rotated   bool
		loose     bool
		sightings []sighting
		want      logOffset
		missing   bool
	}{
		"between lines":           {logged: numberedLines(1, 20), copied: join(numberedLines(1, 11)), want: logOffset{11, 8}},
		"within a line":           {logged: numberedLines(1, 20), copied: join(numberedLines(1, 11)) + "lin", want: logOffset{12, 3}},
		"both have rotated":       {logged: numberedLines(101, 120), copied: join(numberedLines(105, 111)), rotated: true, want: logOffset{11, 9}},
		"after an earlier run":    {logged: numberedLines(1, 20), copied: join(numberedLines(1, 15)) + join(numberedLines(1, 3)), want: logOffset{3, 7}},
		"after a gap":             {logged: numberedLines(1, 20), copied: join(numberedLines(1, 5)) + join(numberedLines(9, 9)), want: logOffset{9, 7}},
		"identical":               {logged: oks(20), copied: join(oks(12)), want: logOffset{12, 3}},
		"identical after others":  {logged: append(numberedLines(1, 1), oks(20)...), copied: "line 1\n" + join(oks(12)), want: logOffset{13, 3}},
		"identical in a next run": {logged: oks(20), copied: "bye\n" + join(oks(12)), want: logOffset{12, 3}},
		"identical throughout":    {logged: oks(20), copied: join(oks(50)), sightings: []sighting{{9, 15}, {10, 6}}, want: logOffset{12, 3}},
		"identical and rotated":   {logged: oks(20), copied: join(oks(5)), rotated: true, want: logOffset{20, 3}},
		"nothing logged":          {copied: "earlier\n"},
		"emptied":                 {logged: oks(4), want: logOffset{4, 3}},
		"dropped by the engine":   {logged: numberedLines(11, 20), copied: join(numberedLines(1, 5)), missing: true},
		"added line breaks":       {logged: []string{"a\n", "long", "er\n", "b\n"}, copied: "a\n\nlong\ner\n\n", loose: true, want: logOffset{3, 3}},
	} {
		logged := transcript{loose: c.loose}
		for i, line := range c.logged {
			logged.add(int64(i+1), []byte(line))
		}
		got, found := logged.seam(logfile.Tail{Text: []byte(c.copied), Whole: !c.rotated}, c.sightings)
		test.Eq(t, c.want, got, test.Sprint(name))
		test.Eq(t, c.missing, !found, test.Sprint(name))
	}
}

func TestSeamInALogOfWhichOnlyTheEndIsKept(t *testing.T) {
	var logged transcript
	filler := []byte(strings.Repeat("x", transcriptBytes/4))
	for range 6 {
		logged.add(1, filler)
	}
	logged.add(1, []byte("\nlast\nnext\n"))
	got, found := logged.seam(logfile.Tail{Text: []byte("x\nlast\n")}, nil)
	test.True(t, found)
	test.Eq(t, logOffset{1, int64(6*len(filler) + 6)}, got)
	test.Less(t, transcriptBytes, len(logged.text))
}
