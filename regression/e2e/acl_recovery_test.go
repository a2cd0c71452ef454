package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestWritesOfAnExpiredTokenOutliveARestartAndARestore(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ACLs: true, Config: `acl { token_min_expiration_ttl = "1s" }`})
	source := harness.OneTask("web", "service", "", harness.ShellTask("true"))
	var brief *api.ACLToken
	life := time.Second
	c.Await("writes within a token's life", func() bool {
		// A busy machine needs a longer one.
		life *= 2
		var err error
		brief, _, err = c.API().ACLTokens().Create(&api.ACLToken{Type: "management", ExpirationTTL: life}, nil)
		must.NoError(t, err)
		token := "-token=" + brief.SecretID
		return c.Run("job", "run", "-detach", token, c.JobFile(source)).Code == 0 && c.Run("var", "put", "-force", token, "kept", "k=v").Code == 0 &&
			c.Run("operator", "root", "keyring", "rotate", "-now", token).Code == 0
	})
	c.Await("the token to expire", func() bool {
		_, _, err := c.API().Jobs().List(&api.QueryOptions{AuthToken: brief.SecretID})
		return err != nil
	})
	stored := func() (text string) {
		for _, path := range []string{"job/web/submission?version=0", "var/kept", "operator/keyring/keys"} {
			text += c.MustRun("operator", "api", "/v1/"+path).Stdout
		}
		return text
	}
	before, backup := stored(), filepath.Join(c.Dir, "backup")
	must.StrContains(t, before, `"k":"v"`)
	c.Server().Restart()
	c.AwaitReady()
	must.Eq(t, before, stored())
	c.MustRun("operator", "snapshot", "save", backup)
	c.MustRun("job", "stop", "-purge", "-detach", "web")
	c.MustRun("var", "purge", "kept")
	c.MustRun("operator", "snapshot", "restore", backup)
	must.Eq(t, before, stored())
}

func TestWithACLsADetachOutlivesItsLeaderAndAPlanShowsNoIdentity(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ACLs: true})
	storage := c.CSI()
	storage.Deploy(harness.CSISettings{Type: "monolith"})
	c.MustRun("volume", "create", storage.VolumeFile("db", "single-node-writer", ""))
	job := func(script string) string {
		return harness.OneTask("web", "service", harness.CSIVolumeBlock("db", "single-node-writer", ""), "identity { file = true }\n"+harness.ShellTask(script))
	}
	c.Submit(job("exec sleep 1000"))
	web := c.AwaitAllocs(1, "web", "running")[0]

	identity, err := os.ReadFile(filepath.Join(c.Clients()[0].DataDir(), "alloc", web.ID, "main/secrets/nomad_token"))
	must.NoError(t, err)
	next, err := c.API().Jobs().ParseHCL(job("exec sleep 1001"), true)
	must.NoError(t, err)
	var plan json.RawMessage
	_, err = c.API().Raw().Write("/v1/job/web/plan", api.JobPlanRequest{Job: next, Diff: true}, &plan, nil)
	must.NoError(t, err)
	must.StrContains(t, string(plan), `"DestructiveUpdate":1`)
	must.StrNotContains(t, string(plan), strings.TrimSpace(string(identity)))

	storage.Break("ControllerUnpublishVolume", harness.CSIFault{Code: "Unavailable"})
	c.MustRun("job", "stop", "-detach", "web")
	c.Await("the detach to fail", func() bool { return strings.Contains(c.Run("volume", "status", "db").Stdout, "Unavailable") })
	c.Server().Kill()
	storage.Mend("ControllerUnpublishVolume")
	c.Server().Start()
	c.AwaitAllocs(1, "web", "complete")
	c.Await("the volume to be free", func() bool { return c.Run("volume", "delete", "db").Code == 0 })
}
