package scheduler_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

var rewrite = flag.Bool("rewrite", false, "write what happens into the scenario files")

const separator = "\n----\n"

// TestScenarios plays the files that testdata/README.md describes.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			must.NoError(t, err)
			var w *world
			var played []string
			for step := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
				if strings.HasPrefix(step, "== At cluster version 1") {
					w = newWorldAt(t, 1, model.FirstVersion)
				} else if strings.HasPrefix(step, "==") {
					w = newWorld(t, 1)
				}
				input, want, _ := strings.Cut(step+"\n", separator)
				input = strings.TrimSpace(input)
				got := w.play(input)
				if got != want && !*rewrite {
					t.Fatalf("%s\n---- want\n%s---- got\n%s", input, want, got)
				}
				played = append(played, input+separator+got)
			}
			if *rewrite {
				must.NoError(t, os.WriteFile(file, []byte(strings.Join(played, "\n")), 0o644))
			}
		})
	}
}

// play carries out the commands, lets the scheduler come to rest, and returns what it did.
func (w *world) play(input string) string {
	w.printf("> %s", input)
	start := w.out.Len()
	var commands []string
	for line := range strings.SplitSeq(input, "\n") {
		switch {
		case strings.HasPrefix(line, "#"), strings.HasPrefix(line, "=="):
		case strings.HasPrefix(line, " "):
			commands[len(commands)-1] += "\n" + line
		default:
			commands = append(commands, line)
		}
	}
	for _, command := range commands {
		w.do(command)
	}
	w.schedule()
	w.check()
	return w.out.String()[start:]
}
