package command

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test/must"
	"github.com/shoenig/test/wait"
)

func agentWithOddJob(t *testing.T) (agent *fakeAgent, page string) {
	const id = "a@b/c?"
	agent = newFakeAgent(t)
	agent.on("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{contexts.Jobs: {id}}})
	agent.on("GET /v1/job/"+id, fakeJob(id))
	agent.on("PUT /v1/acl/token/onetime", api.OneTimeTokenUpsertResponse{OneTimeToken: &api.OneTimeToken{OneTimeSecretID: "once"}})
	return agent, agent.url + "/ui/jobs/a%40b%2Fc%3F@default"
}

func TestUIShowsAddresses(t *testing.T) {
	agent, page := agentWithOddJob(t)
	agent.run("ui -show-url").is(t, 0, "URL for web UI: "+agent.url+"\n")
	agent.run("ui -show-url -authenticate a").is(t, 0, page+"?ott=once\n")
	agent.run("ui -show-url zz").is(t, 1, `Unable to resolve ID: "zz"`)
	agent.run("ui -show-url -address", strings.Replace(agent.url, "//", "//me:secret@", 1)).is(t, 0, ": "+agent.url+"\n")
	agent.run("ui -address", "unix://"+filepath.Join(t.TempDir(), "s")).is(t, 1, "A browser needs an address")
}

func TestUIOpensABrowser(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in is for xdg-open")
	}
	agent, page := agentWithOddJob(t)
	agent.on("GET /v1/jobs", []api.JobListStub{})
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	agent.run("ui").is(t, 1, "Could not open a browser", "-show-url")
	agent.run("job status -ui").is(t, 0, "No running jobs", "Could not open the web UI")

	must.NoError(t, os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\necho \"$1\" >> \"$0.log\"\n"), 0o700))
	opened := func(want string) {
		t.Helper()
		must.Wait(t, wait.InitialSuccess(wait.Timeout(time.Minute), wait.BoolFunc(func() bool {
			log, _ := os.ReadFile(filepath.Join(dir, "xdg-open.log"))
			return strings.HasSuffix(string(log), want+"\n")
		})))
	}
	must.StrNotContains(t, agent.run("ui -authenticate a").is(t, 0, page).out, "once")
	opened(page + "?ott=once")
	agent.run("job status -ui").is(t, 0)
	opened(agent.url + "/ui/jobs")
}

func TestLinksAreNotForScripts(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/jobs", []api.JobListStub{})
	must.Eq(t, "", agent.run("job status").err)
	t.Setenv("NOMAD_CLI_SHOW_HINTS", "1")
	must.StrContains(t, agent.run("job status").err, agent.url+"/ui/jobs")
}

func TestEveryUIFlagHasAPage(t *testing.T) {
	for _, cmd := range commands {
		_, flags := invocation{command: cmd, call: &call{}}.prepare()
		_, has := commandPages[cmd.name]
		must.Eq(t, has || cmd.name == "job run", flags.set.Lookup("ui") != nil, must.Sprint(cmd.name))
	}
}
