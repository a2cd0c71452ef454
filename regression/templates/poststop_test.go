package templates

import (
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
