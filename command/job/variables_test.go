package job

import (
	"os"
	"testing"

	"github.com/shoenig/test/must"
)

func TestVariablesReachDynamicBlocksFromEverySource(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("NOMAD_VAR_env", "from-env")
	must.NoError(t, os.WriteFile("vars.hcl", []byte(`file = "from-file"`), 0o600))
	agent := newAgent(t)
	agent.Stdin = `
		variable "flag" {}
		variable "file" {}
		variable "env" {}
		job "web" {
			dynamic "group" {
				for_each = [var.flag]
				labels   = [group.value]
				content {
					dynamic "task" {
						for_each = [var.file]
						labels   = ["${task.value}-${var.env}"]
						content {}
					}
				}
			}
		}`
	agent.Run("job run -output -var flag=from-flag -var-file vars.hcl -").Is(t, 0, `"Name": "from-flag"`, `"Name": "from-file-from-env"`)
	agent.Run("job run -output -var flag=x -var-file absent.hcl -").Is(t, 1, "absent.hcl")
	agent.Run("job run -output -var-file vars.hcl -").Is(t, 1, `"flag"`)

	agent.Stdin = `job "web" {
		update {}
		group "g" {
			shutdown_delay = null
			network {}
			restart {}
			task "t" {
				driver       = "raw_exec"
				kill_timeout = null
				config { command = "true" }
				resources {}
			}
		}
	}`
	agent.Run("job run -output -").Is(t, 0, `"KillTimeout": null`, `"ShutdownDelay": null`)
}
