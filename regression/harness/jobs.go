package harness

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

// OneTask returns a job with one task, "main", that is never retried.
func OneTask(name, jobType, group, task string) string {
	return fmt.Sprintf(`job %q {
  type = %q
  group "g" {
    restart {
      attempts = 0
      mode     = "fail"
    }
    reschedule {
      attempts  = 0
      unlimited = false
    }
    %s
    task "main" {
      %s
    }
  }
}`, name, jobType, group, task)
}

// ShellTask returns the driver and config of a task that runs a script.
func ShellTask(script string) string {
	return "driver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sh\"\nargs = [\"-c\", " + strconv.Quote(script) + "]\n}\n"
}

// TaskState is what the API says of one task of an allocation.
func (c *Cluster) TaskState(allocID, task string) *api.TaskState {
	c.t.Helper()
	alloc, _, err := c.API().Allocations().Info(allocID, nil)
	must.NoError(c.t, err)
	return alloc.TaskStates[task]
}
