package identity

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// environment is that of a task's process.
func environment(t *testing.T, task harness.Event) map[string]string {
	t.Helper()
	raw, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", task.PID))
	must.NoError(t, err)
	vars := map[string]string{}
	for entry := range strings.SplitSeq(string(raw), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	return vars
}

func read(t *testing.T, parts ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(parts...))
	must.NoError(t, err)
	return string(content)
}

// verified checks a token as Vault would, and returns its claims.
func verified(t *testing.T, c *harness.Cluster, token string) (claims map[string]any) {
	t.Helper()
	var keys jose.JSONWebKeySet
	response, err := http.Get(c.Server().URL() + "/.well-known/jwks.json")
	must.NoError(t, err)
	defer response.Body.Close()
	must.NoError(t, json.NewDecoder(response.Body).Decode(&keys))
	must.False(t, slices.ContainsFunc(keys.Keys, func(k jose.JSONWebKey) bool { return !k.IsPublic() }))
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	must.NoError(t, err)
	must.NoError(t, parsed.Claims(keys, &claims))
	return claims
}

// askSocket returns the status with which a task's socket answers a token.
func askSocket(t *testing.T, secretsDir, token string) int {
	t.Helper()
	dir, err := os.Open(secretsDir)
	must.NoError(t, err)
	defer dir.Close()
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/api.sock", dir.Fd()))
		},
	}}
	request, err := http.NewRequest(http.MethodGet, "http://localhost/v1/jobs", nil)
	must.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func submit(c *harness.Cluster, name, blocks string) harness.Event {
	c.Submit(harness.OneTask(name, "service", "", c.Probe(harness.Probe{Name: name})+blocks))
	return c.AwaitEvent(name, harness.Started)
}

func TestTokensSayWhoseTheyAreAndLastAsLongAsTheirAllocation(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: `server { oidc_issuer = "https://nomad.example" }`})
	plain := environment(t, submit(c, "plain", ""))
	must.MapNotContainsKey(t, plain, "NOMAD_TOKEN")
	must.Eq(t, "unix://"+plain["NOMAD_SECRETS_DIR"]+"/api.sock", plain["NOMAD_UNIX_ADDR"])
	running := c.AwaitAllocs(1, "plain", "running")[0]
	keys, _, err := c.API().Keyring().List(nil)
	must.NoError(t, err)
	must.Greater(t, running.ModifyIndex, keys[0].CreateIndex, must.Sprint("a plain task needs no key"))

	web := submit(c, "web", `
		identity {
			env  = true
			file = true
		}
		identity {
			name     = "cloud"
			aud      = ["sts"]
			ttl      = "1h"
			file     = true
			filepath = "local/deep/cloud.jwt"
		}`)
	env := environment(t, web)
	token := env["NOMAD_TOKEN"]
	must.Eq(t, token, read(t, env["NOMAD_SECRETS_DIR"], "nomad_token"))
	must.MapNotContainsKey(t, env, "NOMAD_TOKEN_cloud")
	claims := verified(t, c, token)
	must.Eq(t, map[string]any{
		"iss": "https://nomad.example", "aud": "nomadproject.io", "sub": "global:default:web:" + env["NOMAD_GROUP_NAME"] + ":main:default",
		"nomad_namespace": "default", "nomad_job_id": "web", "nomad_allocation_id": web.Alloc, "nomad_task": "main",
		"iat": claims["iat"], "nbf": claims["iat"], "jti": claims["jti"],
	}, claims)
	named := read(t, env["NOMAD_TASK_DIR"], "deep/cloud.jwt")
	claims = verified(t, c, named)
	must.Eq(t, "sts", claims["aud"])
	must.Eq(t, 3600, claims["exp"].(float64)-claims["iat"].(float64))
	must.StrContains(t, c.MustRun("operator", "api", "/.well-known/openid-configuration").Stdout, `"jwks_uri":"https://nomad.example/.well-known/jwks.json"`)

	socket := plain["NOMAD_SECRETS_DIR"]
	mismatched := token[:strings.LastIndex(token, ".")] + named[strings.LastIndex(named, "."):]
	for given, status := range map[string]int{token: 200, named: 200, "": 401, "junk": 403, mismatched: 403} {
		must.Eq(t, status, askSocket(t, socket, given))
	}

	c.MustRun("operator", "root", "keyring", "rotate", "-now")
	must.Eq(t, 200, askSocket(t, socket, token))
	mustFail(t, c.Run("operator", "root", "keyring", "remove", keys[0].KeyID), "signed an identity of allocation "+web.Alloc[:8])
	c.MustRun("job", "stop", "web")
	c.AwaitAllocs(1, "web", "complete")
	must.Eq(t, 403, askSocket(t, socket, token))
	c.MustRun("operator", "root", "keyring", "remove", keys[0].KeyID)
}

func TestTheCLIWorksInATaskWithALongPath(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	put(t, c, "in", "hello")
	script := fmt.Sprintf(`export NOMAD_ADDR="$NOMAD_UNIX_ADDR"; %[1]s var get -item=k in | %[1]s var put out k=-`, c.Binary)
	c.Submit(fmt.Sprintf("job \"cli\" {\ntype = \"batch\"\ntask %q {\nidentity { env = true }\n%s\n}\n}", strings.Repeat("long name ", 9)+"x", harness.ShellTask(script)))
	c.AwaitAllocs(1, "cli", "complete")
	must.Eq(t, "hello", c.MustRun("var", "get", "-item=k", "out").Stdout)
}

func TestARenewalRestartsATaskThatAsksForIt(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(harness.OneTask("web", "service", "", harness.ShellTask(`echo $NOMAD_TOKEN_short >> `+c.File("tokens", "")+`; exec sleep 300`)+`
		identity {
			name        = "short"
			aud         = ["x"]
			ttl         = "3s"
			env         = true
			change_mode = "restart"
		}`))
	var tokens []string
	c.Await("three starts", func() bool {
		tokens = strings.Fields(read(t, c.Dir, "tokens"))
		return len(tokens) >= 3
	})
	must.Eq(t, tokens, slices.Compact(slices.Clone(tokens)), must.Sprint("every start has a new token"))
}

func TestRenewalRidesOutAnOutageAndAnAgentRestart(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	web := submit(c, "web", `
		identity {
			name          = "short"
			aud           = ["x"]
			ttl           = "2s"
			file          = true
			change_mode   = "signal"
			change_signal = "SIGHUP"
		}
		identity {
			name        = "long"
			aud         = ["x"]
			ttl         = "1h"
			env         = true
			file        = true
			change_mode = "restart"
		}`)
	env := environment(t, web)
	secrets, long := env["NOMAD_SECRETS_DIR"], env["NOMAD_TOKEN_long"]
	c.AwaitEvent("web", harness.Signalled)
	expired := read(t, secrets, "nomad_short.jwt")

	server := c.Server()
	server.Kill()
	c.Clients()[0].Restart()
	c.Await("the token to expire", func() bool {
		info, err := os.Stat(filepath.Join(secrets, "nomad_short.jwt"))
		return err == nil && time.Since(info.ModTime()) > 3*time.Second
	})
	must.True(t, web.Alive())
	stale, signals := read(t, secrets, "nomad_short.jwt"), len(c.Journal().Find("web", harness.Signalled))

	server.Start()
	c.AwaitEvents(signals+1, "web", harness.Signalled)
	must.NotEq(t, stale, read(t, secrets, "nomad_short.jwt"))
	must.Eq(t, 200, askSocket(t, secrets, long))
	must.Eq(t, 403, askSocket(t, secrets, expired))
	must.Eq(t, long, read(t, secrets, "nomad_long.jwt"))
	must.Eq(t, harness.Journal{web}, c.Journal().Find("web", harness.Started, harness.Exited))
	must.False(t, slices.ContainsFunc(c.TaskState(web.Alloc, "main").Events, func(e *api.TaskEvent) bool { return e.Type == api.TaskRestartSignal }))
}

func TestATokenFileIsNeverWrittenOutsideTheAllocation(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	outside := filepath.Join(c.Dir, "outside.jwt")
	c.Submit(harness.OneTask("web", "batch", "", harness.ShellTask("true")+fmt.Sprintf("\nidentity {\nfile = true\nfilepath = %q\n}", strings.Repeat("../", 20)+outside)))
	failed := c.AwaitAllocs(1, "web", "failed")[0]
	must.StrContains(t, c.MustRun("alloc", "status", failed.ID).Stdout, "leads out of the allocation")
	must.FileNotExists(t, outside)
}

func TestATemplateGetsATokenThatItsTaskDoesNotSee(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	put(t, c, "nomad/jobs/web", "hello")
	env := environment(t, submit(c, "web", `
		template {
			data        = "GREETING={{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }}"
			destination = "secrets/env"
			env         = true
		}`))
	must.Eq(t, "hello", env["GREETING"])
	must.MapNotContainsKey(t, env, "NOMAD_TOKEN")
	must.FileNotExists(t, filepath.Join(env["NOMAD_SECRETS_DIR"], "nomad_token"))
	signer := keysIn(t, c, api.RootKeyStateActive)[0]
	c.MustRun("operator", "root", "keyring", "rotate", "-now", "-full")
	awaitKey(t, c, signer, api.RootKeyStateInactive)
	mustFail(t, c.Run("operator", "root", "keyring", "remove", signer), "signed an identity")
}

func TestAContainerFindsItsTokenAndSocket(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: engine.Config("")})
	script := `test $NOMAD_UNIX_ADDR = unix:///secrets/api.sock && test -S /secrets/api.sock && test -w /secrets/api.sock && grep -q ^ey /secrets/nomad_token &&
		grep -q ^ey /alloc/cloud.jwt`
	c.Submit(harness.OneTask("web", "batch", "", engine.Task(script, "")+`
		user = "nobody"
		identity { file = true }
		identity {
			name     = "cloud"
			file     = true
			filepath = "${NOMAD_ALLOC_DIR}/cloud.jwt"
		}`))
	c.AwaitAllocs(1, "web", "complete")
}
