package templates

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func TestPoststopTaskGetsItsCredentialsHoweverTheMainTaskEnds(t *testing.T) {
	t.Parallel()
	vault := peer.StartVault(t)
	r := newRig(t, "", vault.Config())
	vault.Trust(r.Cluster)
	vault.Put("sys/mounts/kv", map[string]any{"type": "kv"})
	vault.Put("kv/app", map[string]any{"k": "sesame"})
	seen := map[string]string{}
	for job, script := range map[string]string{"finished": "true", "failed": "false", "stopped": "exec sleep 1000"} {
		r.put(job, "word")
		seen[job] = r.File(job, "")
		r.Submit(harness.OneTask(job, "batch", "task \"last\" {\nlifecycle { hook = \"poststop\" }\nvault {}\nidentity { env = true }\n"+
			block("local/out", `{{ (secret "kv/app").Data.k }} `+item(job))+
			harness.ShellTask(`test -n "$VAULT_TOKEN" && test -n "$NOMAD_TOKEN" && cat local/out >`+seen[job])+"}", harness.ShellTask(script)))
	}
	r.AwaitAllocs(1, "stopped", "running")
	r.MustRun("job", "stop", "-detach", "stopped")
	for job, status := range map[string]string{"finished": "complete", "failed": "failed", "stopped": "complete"} {
		r.AwaitAllocs(1, job, status)
		must.FileContains(t, seen[job], "sesame word")
	}
}

func TestPoststopTaskDoesNotLogInUnderTheNameOfANewJob(t *testing.T) {
	t.Parallel()
	vault, consul := peer.StartVault(t), peer.StartConsulForLogin(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: vault.Config(), ServerConfig: fmt.Sprintf(`consul {
		address = %q
		token = %q
		task_identity { aud = ["for-tasks"], ttl = "1h" }
	}`, consul.Address, peer.ConsulRootToken)})
	vault.Trust(c)
	consul.Trust(c, "nomad-workloads", "for-tasks")
	needs := map[string]string{"vault": "vault {}\n", "consul": block("local/out", `{{ keyOrDefault "a" "b" }}`), "nomad": "identity { env = true }\n"}
	var last string
	for task, need := range needs {
		last += fmt.Sprintf("task %q {\nlifecycle { hook = \"poststop\" }\n%s%s}\n", task, need, harness.ShellTask("true"))
	}
	allocs := map[string]string{}
	for _, job := range []string{"free", "taken"} {
		c.Submit(harness.OneTask(job, "service", last, c.Probe(harness.Probe{Name: job, Stubborn: true, Gate: "end"})+"\nkill_timeout = \"30s\""))
		allocs[job] = c.AwaitEvent(job, harness.Started).Alloc
	}
	for job := range allocs {
		c.MustRun("job", "stop", "-purge", "-detach", job)
		c.AwaitEvent(job, harness.Signalled)
	}
	c.Submit(harness.OneTask("taken", "batch", "", harness.ShellTask("true")))
	c.Open("end")
	for job, alloc := range allocs {
		for task := range needs {
			c.Await(task+" of "+job+" to end", func() bool { return c.TaskState(alloc, task).State == "dead" })
			ran := !c.TaskState(alloc, task).StartedAt.IsZero()
			must.Eq(t, job == "free" || task == "nomad", ran, must.Sprint(job, " ", task))
		}
	}
	must.StrContains(t, c.MustRun("alloc", "status", allocs["taken"]).Stdout, "a new job has its name")
}
