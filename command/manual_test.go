package command

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/refdoc/doctest"
)

func TestCommandsInTheManualExist(t *testing.T) {
	checked := 0
	for _, page := range doctest.Pages(t) {
		for _, code := range page.Code {
			if !slices.Contains([]string{"sh", "bash", "shell"}, code.Language) {
				continue
			}
			for _, args := range nomadCalls(code.Text) {
				checked++
				if err := checkCall(args); err != nil {
					t.Errorf("%s:%d: nomad %s: %v", page.Path, code.Line, strings.Join(args, " "), err)
				}
			}
		}
	}
	test.Positive(t, checked)
}

func TestWrongCommandsAreCaught(t *testing.T) {
	for script, want := range map[string]string{
		"nomad job launch web":                             "no such command",
		"sudo -E bin/nomad agent -dev -fast &":             "no flag -fast",
		"ID=$(A=b nomad job run -detach \\\n -quick x)":    "no flag -quick",
		`echo "$(nomad var get -item x -raw y)" | cat`:     "no flag -raw",
		"true && nomad job stop web -purge # not too late": "must come before",
		"nomad fmt -address=x":                             "no flag -address",
	} {
		calls := nomadCalls(script)
		if test.Len(t, 1, calls, test.Sprint(script)); len(calls) == 1 {
			test.ErrorContains(t, checkCall(calls[0]), want)
		}
	}
	test.SliceEmpty(t, nomadCalls("systemctl restart nomad # nomad x\ncat <<EOF\nnomad y\nEOF\necho 'a; nomad z'"))
}

var (
	heredocStart = regexp.MustCompile(`<<-? *['"]?(\w+)`)
	// shellToken is a comment, an operator, or a word with its quoted parts.
	shellToken = regexp.MustCompile(`#.*|\$\(|[\n;|&()]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\$\{[^}]*\}|\$[^(\s]|[^\s;|&()'"\\$])+`)
	// beforeProgram matches the words that may stand between the start of a command and its program.
	beforeProgram = regexp.MustCompile(`^(\w+=.*|-\w+|sudo|env|exec|time|watch|xargs|if|then|else|do|while|until|!|\{)$`)
)

// nomadCalls returns the arguments of each call of nomad in a script.
func nomadCalls(script string) (calls [][]string) {
	var kept, terminator string
	for line := range strings.Lines(script) {
		if terminator == "" {
			kept += line
			if m := heredocStart.FindStringSubmatch(line); m != nil {
				terminator = m[1]
			}
		} else if strings.TrimSpace(line) == terminator {
			terminator = ""
		}
	}
	var words []string
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(kept, "\\\n", " ")+"\n", -1) {
		if _, inner, substitutes := strings.Cut(token, "$("); substitutes && strings.HasSuffix(token, `"`) {
			calls = append(calls, nomadCalls(inner)...)
		}
		switch {
		case token == "$(" || len(token) == 1 && strings.Contains("\n;|&()", token):
			if len(words) > 1 && (words[0] == "nomad" || strings.HasSuffix(words[0], "/nomad")) {
				calls = append(calls, words[1:])
			}
			words = nil
		case token[0] != '#' && (len(words) > 0 || !beforeProgram.MatchString(token)):
			words = append(words, token)
		}
	}
	return calls
}

// checkCall checks a command's name and the names of its flags.
func checkCall(args []string) error {
	var cmd *cli.Command
	var length int
	for _, each := range allCommands() {
		for _, name := range each.Names() {
			if words := strings.Fields(name); len(words) > length && len(words) <= len(args) && slices.Equal(words, args[:len(words)]) {
				cmd, length = each, len(words)
			}
		}
	}
	args = args[length:]
	switch isGroup := cmd == nil || cmd.New == nil && cmd.Name != "agent"; {
	case isGroup && len(args) > 0 && !slices.Contains([]string{"-h", "-help", "-version", "-autocomplete-install", "-autocomplete-uninstall"}, args[0]):
		return fmt.Errorf("there is no such command as %q", args[0])
	case isGroup:
		return nil
	}
	flags, afterArguments := append(flagsOf(cmd), cli.FlagUsage{Name: "h"}, cli.FlagUsage{Name: "help"}), false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		found := slices.IndexFunc(flags, func(f cli.FlagUsage) bool { return f.Name == name })
		switch isFlag := len(args[i]) > 1 && args[i][0] == '-'; {
		case !isFlag && cmd.PassThrough:
			return nil
		case !isFlag:
			afterArguments = true
		case found < 0:
			return fmt.Errorf("%q has no flag -%s", cmd.Name, name)
		case afterArguments:
			return fmt.Errorf("-%s must come before the arguments", name)
		case flags[found].Placeholder != "" && !hasValue:
			i++
		}
	}
	return nil
}
