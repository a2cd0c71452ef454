package around

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// withVault starts a cluster whose identities a real Vault trusts.
func withVault(t *testing.T) (*harness.Cluster, *peer.Vault) {
	v := peer.StartVault(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: v.Config()})
	v.Trust(c)
	return c, v
}

func secretFile(c *harness.Cluster, allocID, name string) string {
	text, _ := os.ReadFile(filepath.Join(c.Server().DataDir(), "alloc", allocID, "main", "secrets", name))
	return string(text)
}

func TestVaultTokenIsRenewedAndLeftToExpire(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	v.Role("short", map[string]any{"token_period": "4s", "bound_claims": map[string]string{"nomad_job_id": "web", "nomad_task": "main"}})
	run := c.MustRun("job", "run", "-detach", c.JobFile(harness.OneTask("web", "service", "",
		"vault {\nrole = \"short\"\npolicies = [\"old\"]\n}\n"+harness.ShellTask("printf $VAULT_TOKEN > secrets/from_env; exec sleep 600"))))
	must.StrContains(t, run.Stdout+run.Stderr, "vault.policies is not honoured")
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.Await("the task's token", func() bool { return secretFile(c, id, "from_env") != "" })
	token := secretFile(c, id, "vault_token")
	must.Eq(t, token, secretFile(c, id, "from_env"))

	awaitRenewal := func() {
		before := v.Lookup(token)["last_renewal"]
		c.Await("a renewal", func() bool {
			now := v.Lookup(token)
			must.NotNil(t, now, must.Sprint("the token has expired"))
			return now["last_renewal"] != before
		})
	}
	awaitRenewal()
	c.Server().Restart()
	c.AwaitReady()
	awaitRenewal()
	must.Eq(t, 0, c.TaskState(id, "main").Restarts)
	must.StrNotContains(t, c.Server().Log(), token)

	c.MustRun("job", "stop", "web")

	// What a task has issued with its token outlives the task.
	c.Submit(harness.OneTask("issuer", "service", "", "vault {}\n"+c.Probe(harness.Probe{Name: "issuer"})))
	issuer, err := v.Clone()
	must.NoError(t, err)
	issuer.SetToken(secretFile(c, c.AwaitEvent("issuer", harness.Started).Alloc, "vault_token"))
	child, err := issuer.Logical().Write("auth/token/create", nil)
	must.NoError(t, err)
	c.MustRun("job", "stop", "issuer")
	must.NotNil(t, v.Lookup(child.Auth.ClientToken))

	must.StrContains(t, failure(t, c, "other", "", `vault { role = "short" }`+"\n"+harness.ShellTask("true")), "failed to get a Vault token: Vault answered 400")
	c.Await("the first token to expire", func() bool { return v.Lookup(token) == nil })
}

func TestNewVaultTokenIsAnnounced(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	v.Role("capped", map[string]any{"token_ttl": "4s", "token_max_ttl": "4s"})
	for _, mode := range []string{"restart", "signal", "noop"} {
		c.Submit(harness.OneTask(mode, "service", "", fmt.Sprintf("vault {\nrole = \"capped\"\nchange_mode = %q\n}\n", mode)+c.Probe(harness.Probe{Name: mode})))
	}
	quiet := c.AwaitEvent("noop", harness.Started)
	first := secretFile(c, quiet.Alloc, "vault_token")
	c.AwaitEvents(2, "restart", harness.Started)
	must.Eq(t, int(syscall.SIGHUP), c.AwaitEvent("signal", harness.Signalled).Signal)
	c.Await("a new token", func() bool { return secretFile(c, quiet.Alloc, "vault_token") != first })
	must.Len(t, 1, c.Journal().Find("noop", harness.Started, harness.Signalled))
	must.Len(t, 1, c.Journal().Find("signal", harness.Started))
}

func TestVaultOutageIsShownAndKillsNothing(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	v.Role("short", map[string]any{"token_period": "2s"})
	job := func(name string) string {
		return harness.OneTask(name, "service", "", "vault {\nrole = \"short\"\nchange_mode = \"noop\"\n}\n"+c.Probe(harness.Probe{Name: name}))
	}
	c.Submit(job("early"))
	early := c.AwaitEvent("early", harness.Started)

	v.Seal()
	c.Submit(job("late"))
	c.Await("the reason for the wait", func() bool {
		return strings.Contains(c.Run("job", "status", "late").Stdout, `a Vault token for task "main": Vault answered 503`)
	})
	c.Await("word of the failed renewal", func() bool {
		return strings.Contains(events(c.TaskState(early.Alloc, "main")), "Cannot renew the Vault token")
	})
	v.Unseal()
	c.AwaitEvent("late", harness.Started)
	c.Await("a token that works", func() bool { return v.Lookup(secretFile(c, early.Alloc, "vault_token")) != nil })
	must.True(t, early.Alive())
}

func TestSystemJobOutlivesAnAgentRestartWithoutVault(t *testing.T) {
	t.Parallel()
	c, v := withVault(t)
	c.Submit(`job "web" {
		type = "system"
		task "main" {
			vault {}
			` + c.Probe(harness.Probe{Name: "web"}) + `
		}
	}`)
	web := c.AwaitEvent("web", harness.Started)
	v.Kill()
	c.Server().Restart()
	c.AwaitReady()
	// Once this has run, the restarted agent has registered.
	c.Submit(harness.OneTask("after", "batch", "", harness.ShellTask("true")))
	c.AwaitAllocs(1, "after", "complete")
	c.MustRun("job", "eval", "web")
	alloc, _, err := c.API().Allocations().Info(web.Alloc, nil)
	must.NoError(t, err)
	must.Eq(t, "run", alloc.DesiredStatus)
	must.True(t, web.Alive())
}
