package identity

import (
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// sendNow has the request waiting at the agent when it returns, even if that is paused.
func sendNow(t *testing.T, to *harness.Agent, path, token string) (answer func() string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(to.URL(), "http://"))
	must.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	request, err := http.NewRequest(http.MethodGet, to.URL()+path, nil)
	must.NoError(t, err)
	request.Close = true
	request.Header.Set("X-Nomad-Token", token)
	must.NoError(t, request.Write(conn))
	return func() string {
		// A broken answer fails the caller's check.
		text, _ := io.ReadAll(conn)
		return strings.TrimSpace(string(text))
	}
}

func TestACLsAreAFactOfTheCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ACLs: true, ServerConfig: `autopilot { cleanup_dead_servers = false }`})
	requireClosed := func(server *harness.Agent) {
		t.Helper()
		for _, path := range []string{"/v1/operator/snapshot?stale", "/v1/agent/self"} {
			test.StrHasPrefix(t, "HTTP/1.1 403", sendNow(t, server, path, "")(), test.Sprint(server.Name, path))
		}
	}

	token := c.Token("reader", `namespace "*" { policy = "read" }`)

	// A leader whose followers are silent cannot know that it still is one.
	alone := c.Leader()
	followers := slices.DeleteFunc(c.Servers(), func(a *harness.Agent) bool { return a == alone })
	for _, follower := range followers {
		follower.Pause()
	}
	answer, answers := sendNow(t, alone, "/v1/namespaces", harness.ManagementToken), make(chan string, 1)
	go func() { answers <- answer() }()
	c.Await("the leader to step down", func() bool { return strings.HasSuffix(sendNow(t, alone, "/v1/status/leader?stale", "")(), `""`) })
	if len(answers) > 0 {
		must.StrNotHasPrefix(t, "HTTP/1.1 200", <-answers)
	}
	for _, follower := range followers {
		follower.Resume()
	}

	// A leader that was paused answers nothing from its old state.
	deposed := c.Leader()
	blocked := sendNow(t, deposed, "/v1/namespaces?index=1000000&wait=1s", harness.ManagementToken)
	deposed.Pause()
	leader := c.Leader()
	c.Await("a write", func() bool {
		_, err := leader.API().Namespaces().Register(&api.Namespace{Name: "later"}, nil)
		return err == nil
	})
	_, err := leader.API().ACLTokens().Delete(token.AccessorID, nil)
	must.NoError(t, err)
	plain, revoked := sendNow(t, deposed, "/v1/namespaces", harness.ManagementToken), sendNow(t, deposed, "/v1/jobs", token.SecretID)
	deposed.Resume()
	test.StrContains(t, plain(), `"later"`)
	test.StrHasPrefix(t, "HTTP/1.1 403", revoked())
	// If the pause came only after its wait, it had no later write to show.
	test.StrHasPrefix(t, "HTTP/1.1 200", blocked())

	// A wiped server waits for approval, and has no acl block.
	wiped := deposed
	wiped.Kill()
	must.NoError(t, os.RemoveAll(wiped.DataDir()))
	dropACLBlock(t, wiped)
	wiped.Start()
	c.Await("the server to be listed as waiting", func() bool { return strings.Contains(leader.Run("server", "members").Stdout, "waiting") })
	requireClosed(wiped)
	test.StrContains(t, wiped.Run("server", "members").Stderr, "waiting for approval")
	command := regexp.MustCompile(`nomad (server approve -key=\w+ [\w.]+)`).FindStringSubmatch(wiped.Log())
	must.Len(t, 2, command)
	test.StrContains(t, leader.Invoke(harness.Invocation{Args: strings.Fields(command[1]), Env: []string{"NOMAD_TOKEN="}}).Wait().Stderr, "Permission denied")
	succeeds(t, leader.Run(strings.Fields(command[1])...))
	c.Await("the server to have the state", func() bool {
		_, _, err := wiped.API().Namespaces().Info("later", &api.QueryOptions{AllowStale: true})
		return err == nil
	})
	requireClosed(wiped)
	test.StrContains(t, wiped.Run("acl", "disable").Stderr, leader.Name)

	// No file has the block, and the first server to start has no leader to ask.
	for _, server := range c.Servers() {
		server.Kill()
		dropACLBlock(t, server)
	}
	leader.Start()
	test.StrHasPrefix(t, "HTTP/1.1 403", sendNow(t, leader, "/v1/agent/self", "")())
	for _, server := range slices.DeleteFunc(c.Servers(), (*harness.Agent).Up) {
		server.Start()
	}
	c.Await("ACLs to be turned off", func() bool { return c.Run("acl", "disable").Code == 0 })
	for _, server := range c.Servers() {
		c.Await(server.Name+" to be open", func() bool { return strings.HasPrefix(sendNow(t, server, "/v1/jobs", "")(), "HTTP/1.1 200") })
	}
}
