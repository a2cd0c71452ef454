package job

import (
	"testing"

	"github.com/posener/complete"
	"github.com/shoenig/test"
)

func TestExplain(t *testing.T) {
	f := newAgent(t)
	f.Run("job explain update.auto_promote").Is(t, 0, "update.auto_promote (bool, default: false)", "canaries are healthy", "docs/reference/job.md")
	test.StrNotContains(t, f.Run("job explain task.config").Is(t, 0, "task.config (map, required)").Out, "](")
	f.Run("job explain restart.attempts").Is(t, 0, "default: 2 (service, system); 3 (batch, sysbatch)")
	f.Run("job explain update").Is(t, 0, "It may stand in: group, job.", "Example:\n\n  update {", "  healthy_deadline (duration, default: \"5m\")")
	f.Run("job explain config.image").Is(t, 0, "docker.image (string, required)", "podman.image (string, required)", "docs/reference/drivers.md")
	f.Run("job explain docker").Is(t, 0, "  image (string, required)", "  ports (list of strings", "  auth.username (string")
	f.Run("job explain connect").Is(t, 0, "A job that sets it is refused")
	f.Run("job explain").Is(t, 0, "job (block)", "  datacenters (list of strings, default: [\"*\"])", "Blocks:")
	f.Run("job explain update.autopromote").Is(t, 1, "The nearest names are:\n  update.auto_promote\n")
}

func TestExplainCompletesBlocksAndThenTheirFields(t *testing.T) {
	test.SliceContains(t, completeJobTopics(nil, complete.Args{Last: "up"}), "update")
	test.SliceNotContains(t, completeJobTopics(nil, complete.Args{Last: "up"}), "update.canary")
	test.SliceContains(t, completeJobTopics(nil, complete.Args{Last: "update"}), "update.canary")
	test.SliceContains(t, completeJobTopics(nil, complete.Args{Last: "update.c"}), "update.canary")
}
