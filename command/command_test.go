package command

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/cli"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/posener/complete"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/version"
)

func TestEveryCommandIsWellDeclared(t *testing.T) {
	names := map[string]bool{}
	for _, cmd := range commands {
		for _, name := range append([]string{cmd.name}, cmd.aliases...) {
			must.False(t, names[name], must.Sprintf("%q is registered twice", name))
			names[name] = true
			help := newFakeAgent(t).run(name+" -help").is(t, 0, "Usage: nomad "+cmd.name, cmd.synopsis)
			must.Eq(t, "", help.err)
		}
		must.NotEq(t, "", cmd.synopsis)
		_, flags := invocation{cmd, cmd.name, &call{}}.prepare()
		for _, d := range flags.declared {
			must.StrHasSuffix(t, ".", d.help, must.Sprintf("%s -%s", cmd.name, d.name))
		}
	}
	for name := range names {
		if i := strings.LastIndex(name, " "); i >= 0 {
			must.True(t, names[name[:i]], must.Sprintf("%q has no group", name))
		}
	}
}

func TestVersion(t *testing.T) {
	for _, line := range []string{"version", "-v", "--version"} {
		lines := strings.Split(newFakeAgent(t).run(line).is(t, 0).out, "\n")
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
		agent := newFakeAgent(t)
		r := agent.run(tc.line).is(t, tc.code, tc.says)
		must.Eq(t, "", r.out)
		must.MapEmpty(t, agent.requests)
	}
	newFakeAgent(t).run("job stop -yes", "").is(t, 1, "must not be empty")
}

func TestMissingCommand(t *testing.T) {
	some := func() (cli.Command, error) { return nil, nil }
	have := map[string]cli.CommandFactory{"job": some, "job run": some, "monitor": some}
	for line, want := range map[string]string{
		"job run plan":        "",
		"job nonsense":        "",
		"nonsense":            "",
		"monitor -json":       "",
		"monitor export":      "monitor export",
		"job plan -diff x":    "job plan",
		"job tag":             "job tag",
		"acl token create -h": "acl token create",
		"volume":              "volume",
	} {
		must.Eq(t, want, missingCommand(strings.Fields(line), have), must.Sprint(line))
	}
}

func TestFlagsWinOverTheEnvironment(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/jobs", []string{})
	t.Setenv("NOMAD_REGION", "r1")
	t.Setenv("NOMAD_NAMESPACE", "n1")
	t.Setenv("NOMAD_TOKEN", "t1")
	agent.run("job status -ui=false").is(t, 0, "No running jobs")
	address := agent.url
	agent.url = closedAddress(t)
	agent.run("job status -region r2 -namespace=n2 --token t2 -address "+address).is(t, 0)

	for i, n := range []string{"1", "2"} {
		request := agent.received("GET /v1/jobs")[i]
		must.Eq(t, "namespace=n"+n+"&region=r"+n, request.URL.RawQuery)
		must.Eq(t, "t"+n, request.Header.Get("X-Nomad-Token"))
	}
}

func TestTLSFlags(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/jobs", []string{})
	server := httptest.NewTLSServer(agent)
	defer server.Close()
	agent.url = server.URL
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	agent.run("job status").is(t, 1, "certificate")
	agent.run("job status -tls-skip-verify").is(t, 0)
	agent.run("job status -ca-cert", ca).is(t, 0)
	agent.run("job status -tls-server-name other.invalid -ca-path", filepath.Dir(ca)).is(t, 1, "other.invalid")
}

func TestColor(t *testing.T) {
	agent := newFakeAgent(t)
	colored := func(flags string) bool { return strings.Contains(agent.run("job status "+flags).err, "\x1b[31m") }
	must.False(t, colored(""))
	must.True(t, colored("-force-color"))
	t.Setenv("NOMAD_CLI_FORCE_COLOR", "1")
	must.True(t, colored(""))
	must.False(t, colored("-no-color"))
}

func TestCompletion(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{contexts.Jobs: {"web", "web2"}}})
	for _, cmd := range commands {
		if cmd.name != "job stop" {
			continue
		}
		in := invocation{cmd, cmd.name, &call{ctx: t.Context()}}
		must.MapContainsKeys(t, in.AutocompleteFlags(), []string{"-purge", "-timeout", "-address"})
		typed := complete.Args{Completed: []string{"-purge", "-address", agent.url}, Last: "we"}
		must.Eq(t, []string{"web", "web2"}, in.AutocompleteArgs().Predict(typed))
	}
	must.StrContains(t, string(agent.received("PUT /v1/search")[0].body), `"Prefix":"we","Context":"jobs"`)
}

func TestNextPageCommand(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/evaluations", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Nomad-NextToken", "next")
		_, _ = w.Write([]byte("[{}]"))
	}))
	agent.run("eval list -per-page 1 -page-token old -token=secret -filter", `JobID == "it's"`).
		is(t, 0, "\nnomad eval list -per-page 1 -filter 'JobID == \"it'\\''s\"' -page-token next\n")
}
