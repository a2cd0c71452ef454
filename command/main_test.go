package command

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover/drover/command/internal/cli"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/version"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func newAgent(t *testing.T) *clitest.Agent {
	return clitest.NewAgent(t, func(ctx context.Context, args []string, s cli.Streams) int {
		return Main(ctx, args, s.In, s.Out, s.Err)
	})
}

func TestEveryCommandIsWellDeclared(t *testing.T) {
	names := map[string]bool{}
	for _, cmd := range commands() {
		for _, name := range cmd.Names() {
			must.False(t, names[name], must.Sprintf("%q is registered twice", name))
			names[name] = true
			help := newAgent(t).Run(name+" -help").Is(t, 0, "Usage: nomad "+cmd.Name, cmd.Synopsis)
			must.Eq(t, "", help.Err)
			for paragraph := range strings.SplitSeq(strings.TrimSpace(help.Out), "\n\n") {
				if strings.HasPrefix(paragraph, "  -") {
					must.StrHasSuffix(t, ".", paragraph, must.Sprint(name))
				}
			}
		}
		must.NotEq(t, "", cmd.Synopsis)
	}
	for name := range names {
		if i := strings.LastIndex(name, " "); i >= 0 {
			must.True(t, names[name[:i]], must.Sprintf("%q has no group", name))
		}
	}
}

func TestVersion(t *testing.T) {
	for _, line := range []string{"version", "-v", "--version"} {
		lines := strings.Split(newAgent(t).Run(line).Is(t, 0).Out, "\n")
		must.Eq(t, "Nomad v"+version.Full, lines[0])
		must.StrContains(t, lines[1], "Drover")
		must.StrContains(t, lines[1], "independent implementation")
	}
}

func TestWrongCommandLines(t *testing.T) {
	for _, tc := range []struct {
		line string
		code int
		says string
	}{
		{"", 127, "Usage: nomad"},
		{"frobnicate", 127, "Usage: nomad"},
		{"sentinel apply x", 127, `"nomad sentinel apply"`},
		{"job", 1, "Subcommands:"},
		{"job status -nope", 1, "-nope\nFor additional help try 'nomad job status -help'"},
		{"run", 1, "takes one argument: <path>\nFor additional help try 'nomad run -help'"},
		{"job stop", 1, "<job>..."},
		{"alloc logs a b c", 1, "<allocation> [<task>]"},
		{"eval list x", 1, "takes no arguments"},
		{"eval list -per-page -1", 1, "-per-page"},
		{"job stop web -purge", 1, "-purge flag must come before"},
		{"job stop -timeout -1s web", 1, "-timeout"},
		{"job init -connect", 1, "-connect flag is not supported"},
		{"job status -address localhost:4646", 1, "must start with http://"},
		{"alloc logs -stdout -stderr a1", 1, "cannot be used together"},
		{"alloc status a", 1, "at least two characters"},
		{"alloc status ../agent", 1, "No allocation(s)"},
	} {
		agent := newAgent(t)
		r := agent.Run(tc.line).Is(t, tc.code, tc.says)
		must.Eq(t, "", r.Out)
		must.MapEmpty(t, agent.Requests)
	}
	newAgent(t).Run("job stop -yes", "").Is(t, 1, "must not be empty")
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/jobs", []string{})
	t.Setenv("NOMAD_REGION", "r1")
	t.Setenv("NOMAD_NAMESPACE", "n1")
	t.Setenv("NOMAD_TOKEN", "t1")
	agent.Run("job status -ui=false").Is(t, 0, "No running jobs")
	address := agent.URL
	agent.URL = clitest.ClosedAddress(t)
	agent.Run("job status -region r2 -namespace=n2 --token t2 -address "+address).Is(t, 0)

	for i, n := range []string{"1", "2"} {
		request := agent.Received("GET /v1/jobs")[i]
		must.Eq(t, "namespace=n"+n+"&region=r"+n, request.URL.RawQuery)
		must.Eq(t, "t"+n, request.Header.Get("X-Nomad-Token"))
	}
}

func TestTLSFlags(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/jobs", []string{})
	server := httptest.NewTLSServer(agent)
	defer server.Close()
	agent.URL = server.URL
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	agent.Run("job status").Is(t, 1, "certificate")
	agent.Run("job status -tls-skip-verify").Is(t, 0)
	agent.Run("job status -ca-cert", ca).Is(t, 0)
	agent.Run("job status -tls-server-name other.invalid -ca-path", filepath.Dir(ca)).Is(t, 1, "other.invalid")
}

func TestColor(t *testing.T) {
	agent := newAgent(t)
	colored := func(flags string) bool { return strings.Contains(agent.Run("job status "+flags).Err, "\x1b[31m") }
	must.False(t, colored(""))
	must.True(t, colored("-force-color"))
	t.Setenv("NOMAD_CLI_FORCE_COLOR", "1")
	must.True(t, colored(""))
	must.False(t, colored("-no-color"))
}

func TestCompletion(t *testing.T) {
	agent := newAgent(t)
	agent.On("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{contexts.Jobs: {"web", "web2"}}})
	// The completion library reads COMP_LINE and prints to os.Stdout.
	proposed := func(line string) []string {
		out, err := os.Create(filepath.Join(t.TempDir(), "out"))
		must.NoError(t, err)
		defer out.Close()
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = out
		t.Setenv("COMP_LINE", line)
		agent.Run("").Is(t, 0)
		text, err := os.ReadFile(out.Name())
		must.NoError(t, err)
		return strings.Fields(string(text))
	}
	must.SliceContainsSubset(t, proposed("nomad job stop -"), []string{"-purge", "-timeout", "-address"})
	address := agent.URL
	agent.URL = clitest.ClosedAddress(t)
	must.Eq(t, []string{"web", "web2"}, proposed("nomad job stop -purge -address "+address+" we"))
	must.StrContains(t, string(agent.Received("PUT /v1/search")[1].Body), `"Prefix":"we","Context":"jobs"`)
}

func TestNextPageCommand(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/evaluations", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Nomad-NextToken", "next")
		_, _ = w.Write([]byte("[{}]"))
	}))
	agent.Run("eval list -per-page 1 -page-token old -token=secret -filter", `JobID == "it's"`).
		Is(t, 0, "\nnomad eval list -per-page 1 -filter 'JobID == \"it'\\''s\"' -page-token next\n")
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
		agent := newAgent(t)
		agent.Run(line).Is(t, 1, says)
		test.MapEmpty(t, agent.Requests)
	}
}
