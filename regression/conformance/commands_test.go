package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/regression/harness"
)

func TestUpstreamsCLIOnDrover(t *testing.T) {
	runCommands(t, "upstream's CLI", harness.Upstream(t), drover(t))
}

func TestDroversCLIOnUpstream(t *testing.T) {
	runCommands(t, "Drover's CLI", drover(t), harness.Upstream(t))
}

func runCommands(t *testing.T, whose, cli, agents string) {
	t.Parallel()
	s := newSite(t, harness.Layout{Servers: 1, Clients: 1, ACLs: true, Binary: agents})
	s.cli = cli
	names := listed(t, "commands")
	for _, st := range readScript(t, "commands.txt") {
		if st.verb() != "$" {
			s.Binary = agents
			test.NoError(t, s.prepare(st), test.Sprint(st.at))
			continue
		}
		st.allow(t, "exit", "shows", "warns", "lacks", "stdin", "env", "interrupt", "only")
		if st.has("only") && st.one("only") != whose {
			continue
		}
		// The command runs outside the subtest, so that -run can pick one without losing its set-up.
		s.Binary = cli
		err := s.use(st)
		t.Run(commandName(names, st), func(t *testing.T) {
			if err != nil {
				t.Errorf("%s: %v", st.at, err)
			}
		})
	}
}

// commandName is the longest of the names that the step's line starts with.
func commandName(names []string, st step) (longest string) {
	for _, name := range names {
		if strings.HasPrefix(st.rest()+" ", name+" ") && len(name) > len(longest) {
			longest = name
		}
	}
	return longest
}

// use runs a step's command, and says how it fell short.
func (s *site) use(st step) error {
	line, lineErr := s.fill(st.rest())
	stdin, stdinErr := s.fill(st.one("stdin"))
	env, envErr := s.fill(st.one("env"))
	if err := cmp.Or(lineErr, stdinErr, envErr); err != nil {
		return err
	}
	command := s.Server().Invoke(harness.Invocation{Args: words(line), Stdin: stdin, Env: strings.Fields(env)})
	if st.has("interrupt") {
		// Whatever is still missing is reported below.
		_ = s.eventually(func() error {
			if !command.Running() {
				return nil
			}
			s.read("regions") // gives a monitor something to log
			return s.match(st.all("shows"), command.Output(), true)
		})
		command.Signal(os.Interrupt)
	}
	if !command.EndsWithin(s.patience()) {
		command.Signal(os.Kill)
	}
	result := command.Wait()
	err := errors.Join(s.match(st.all("shows"), result.Stdout, true), s.match(st.all("warns"), result.Stderr, true), s.match(st.all("lacks"), result.Output(), false))
	if codes := strings.Fields(cmp.Or(st.one("exit"), "0")); !slices.Contains(codes, strconv.Itoa(result.Code)) {
		err = errors.Join(err, fmt.Errorf("want exit code %s", strings.Join(codes, " or ")))
	}
	if result.Code == 0 && !st.has("warns") && complaint.MatchString(result.Stderr) {
		err = errors.Join(err, errors.New("it succeeded with a complaint"))
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, result)
	}
	return nil
}

// complaint catches a command that carries on without a part of its answer.
var complaint = regexp.MustCompile(`(?i)error|couldn't|could not|unexpected|failed`)

// match checks that each pattern is found, or that none is. A space stands for
// any number of them, and (?P<name>...) gives @name its value.
func (s *site) match(patterns []string, output string, wanted bool) (problems error) {
	for _, pattern := range patterns {
		filled, err := s.fill(pattern)
		if err != nil {
			return err
		}
		expression, err := regexp.Compile("(?m)" + strings.ReplaceAll(filled, " ", " +"))
		if err != nil {
			return err
		}
		found := expression.FindStringSubmatch(output)
		if (found != nil) != wanted {
			problems = errors.Join(problems, fmt.Errorf("found %s: %t, want %t", filled, !wanted, wanted))
		}
		for i, value := range found {
			if name := expression.SubexpNames()[i]; name != "" {
				s.values[name] = value
			}
		}
	}
	return problems
}

// TestEveryCommandIsUsed counts a use only if it works, and if its output or its effect is checked.
func TestEveryCommandIsUsed(t *testing.T) {
	names, steps, used := listed(t, "commands"), readScript(t, "commands.txt"), map[string]bool{}
	for i, st := range steps {
		if st.verb() != "$" {
			continue
		}
		name := commandName(names, st)
		test.SliceContains(t, []string{"", "upstream's CLI", "Drover's CLI"}, st.one("only"), test.Sprint(st.at))
		test.NotEq(t, "", name, test.Sprint(st.at, ": this command is not in surface.txt"))
		checked := st.has("shows") || st.has("warns") || i+1 < len(steps) && steps[i+1].verb() == "await"
		test.True(t, checked, test.Sprint(st.at, ": nothing checks what this command did"))
		used[name] = used[name] || slices.Contains(strings.Fields(cmp.Or(st.one("exit"), "0")), "0")
	}
	for _, name := range names {
		test.True(t, used[name], test.Sprintf("nomad %s never succeeds in commands.txt", name))
	}
}
