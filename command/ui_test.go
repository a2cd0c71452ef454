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

	"github.com/drover/drover/command/internal/clitest"
)

func agentWithOddJob(t *testing.T) (agent *clitest.Agent, page string) {
	const id = "a@b/c?"
	agent = newAgent(t)
	agent.On("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{contexts.Jobs: {id}}})
	agent.On("GET /v1/job/"+id, clitest.Job(id))
	agent.On("PUT /v1/acl/token/onetime", api.OneTimeTokenUpsertResponse{OneTimeToken: &api.OneTimeToken{OneTimeSecretID: "once"}})
	return agent, agent.URL + "/ui/jobs/a%40b%2Fc%3F@default"
}

func TestUIShowsAddresses(t *testing.T) {
	agent, page := agentWithOddJob(t)
	agent.Run("ui -show-url").Is(t, 0, "URL for web UI: "+agent.URL+"\n")
	agent.Run("ui -show-url -authenticate a").Is(t, 0, page+"?ott=once\n")
	agent.Run("ui -show-url zz").Is(t, 1, `Unable to resolve ID: "zz"`)
	agent.Run("ui -show-url -address", strings.Replace(agent.URL, "//", "//me:secret@", 1)).Is(t, 0, ": "+agent.URL+"\n")
	agent.Run("ui -address", "unix://"+filepath.Join(t.TempDir(), "s")).Is(t, 1, "A browser needs an address")
}

func TestUIOpensABrowser(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in is for xdg-open")
	}
	agent, page := agentWithOddJob(t)
	agent.On("GET /v1/jobs", []api.JobListStub{})
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	agent.Run("ui").Is(t, 1, "Could not open a browser", "-show-url")
	agent.Run("job status -ui").Is(t, 0, "No running jobs", "Could not open the web UI")

	must.NoError(t, os.WriteFile(filepath.Join(dir, "xdg-open"), []byte("#!/bin/sh\necho \"$1\" >> \"$0.log\"\n"), 0o700))
	opened := func(want string) {
		t.Helper()
		must.Wait(t, wait.InitialSuccess(wait.Timeout(time.Minute), wait.BoolFunc(func() bool {
			log, _ := os.ReadFile(filepath.Join(dir, "xdg-open.log"))
			return strings.HasSuffix(string(log), want+"\n")
		})))
	}
	must.StrNotContains(t, agent.Run("ui -authenticate a").Is(t, 0, page).Out, "once")
	opened(page + "?ott=once")
	agent.Run("job status -ui").Is(t, 0)
	opened(agent.URL + "/ui/jobs")
}

func TestLinksAreNotForScripts(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/jobs", []api.JobListStub{})
	must.Eq(t, "", agent.Run("job status").Err)
	t.Setenv("NOMAD_CLI_SHOW_HINTS", "1")
	must.StrContains(t, agent.Run("job status").Err, agent.URL+"/ui/jobs")
}

func TestEveryUIFlagHasAPage(t *testing.T) {
	for _, cmd := range commands() {
		help := newAgent(t).Run(cmd.Name+" -help").Is(t, 0).Out
		must.Eq(t, cmd.OfferPage != nil || cmd.Name == "job run", strings.Contains(help, "\n  -ui\n"), must.Sprint(cmd.Name))
	}
}
