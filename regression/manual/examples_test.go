package manual

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func example(t *testing.T, name string) string { return inRepo(t, "examples/"+name+".nomad.hcl") }

// hurried reads an example, and cuts the waits that only production needs.
func hurried(t *testing.T, c *harness.Cluster, name string, flags ...string) *api.Job {
	t.Helper()
	var parsed struct{ Job *api.Job }
	args := append(append([]string{"job", "run", "-output"}, flags...), example(t, name))
	must.NoError(t, json.Unmarshal([]byte(c.MustRun(args...).Stdout), &parsed))
	if parsed.Job.Update != nil {
		parsed.Job.Update.MinHealthyTime = new(10 * time.Millisecond)
	}
	for _, group := range parsed.Job.TaskGroups {
		group.ShutdownDelay = nil
	}
	return parsed.Job
}

func register(t *testing.T, c *harness.Cluster, job *api.Job) {
	t.Helper()
	_, _, err := c.API().Jobs().Register(job, nil)
	must.NoError(t, err)
}

// awaitLog waits until the task has printed the text in one of the job's allocations.
func awaitLog(c *harness.Cluster, job, task, text string) {
	c.Await(job+" to print "+text, func() bool {
		allocs, _, _ := c.API().Allocations().List(nil)
		for _, alloc := range allocs {
			parent, _, _ := strings.Cut(alloc.JobID, "/")
			if parent == job && alloc.ClientStatus != api.AllocClientStatusPending && strings.Contains(c.Run("alloc", "logs", alloc.ID, task).Stdout, text) {
				return true
			}
		}
		return false
	})
}

func TestExamplesAreListedFormattedAndValid(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Config: `vault {
		enabled = true
		default_identity {
			aud = ["vault.io"]
			ttl = "1h"
		}
	}`})
	files, err := filepath.Glob(inRepo(t, "examples/*.hcl"))
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	readme := readRepo(t, "examples/README.md")
	for _, file := range files {
		must.StrContains(t, readme, "("+filepath.Base(file)+")")
		if strings.HasSuffix(file, ".nomad.hcl") {
			must.Eq(t, "Job validation successful\n", c.MustRun("job", "validate", file).Output(), must.Sprint(file))
		}
	}
	c.MustRun("fmt", "-check", inRepo(t, "examples"))
}

// execCluster has ACLs on, so that an example cannot lean on an open cluster.
func execCluster(t *testing.T, config string) *harness.Cluster {
	t.Helper()
	harness.RequireRoot(t)
	return harness.Start(t, harness.Layout{Combined: 1, ACLs: true, Config: config})
}

func TestBatchExamplesRun(t *testing.T) {
	t.Parallel()
	c := execCluster(t, "")

	c.MustRun("job", "run", "-wait", "-var", "shards=2", example(t, "batch"))
	awaitLog(c, "batch", "shard", "Shard 0 of 2 is done")
	awaitLog(c, "batch", "shard", "Shard 1 of 2 is done")

	c.MustRun("job", "run", example(t, "cron"))
	c.MustRun("job", "periodic", "force", "cron")
	awaitLog(c, "cron", "report", "Report for 2")

	c.MustRun("job", "run", example(t, "worker"))
	c.MustRun("job", "dispatch", "-wait", "-meta", "customer=acme", "worker", c.File("input.txt", "one two three"))
	awaitLog(c, "worker", "count", "acme sent 3 words")
}

func TestLifecycleExampleRunsItsTasksInOrder(t *testing.T) {
	t.Parallel()
	c := execCluster(t, "")
	c.MustRun("job", "run", "-detach", example(t, "lifecycle"))
	awaitLog(c, "lifecycle", "ship-logs", "prepared\nserving\n")
	c.MustRun("job", "stop", "lifecycle")
	awaitLog(c, "lifecycle", "clean-up", "prepared\nserving\n")
}

func TestSystemExampleRunsInEveryPool(t *testing.T) {
	t.Parallel()
	c := execCluster(t, "")
	c.MustRun("job", "run", "-detach", example(t, "system"))
	awaitLog(c, "system", "monitor", "agent1 has load ")
	late := c.AddClient(`client { node_pool = "edge" }`)
	awaitLog(c, "system", "monitor", late.Name+" has load ")
}

func TestVariableExampleGetsItsSecret(t *testing.T) {
	t.Parallel()
	c := execCluster(t, "")
	c.MustRun("job", "run", "-detach", example(t, "secret-variable"))
	c.MustRun("var", "put", "nomad/jobs/secret-variable", `api_key=a "b" #c`)
	awaitLog(c, "secret-variable", "app", "The key has 8 bytes")
}

func TestVaultExampleGetsItsSecret(t *testing.T) {
	t.Parallel()
	vault := peer.StartVault(t)
	c := execCluster(t, vault.Config())
	vault.Trust(c)
	c.Await("Vault's key-value store", func() bool {
		_, err := vault.KVv2("secret").Put(t.Context(), "app", map[string]any{"api_key": "sesame"})
		return err == nil
	})
	c.MustRun("job", "run", "-detach", example(t, "secret-vault"))
	awaitLog(c, "secret-vault", "app", "The key has 6 bytes")
}
