package access

import (
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestExecTask(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	checkAccess(t, harness.Dev(t), `driver = "exec"
config {
  command = "/bin/sleep"
  args    = ["3600"]
}`)
}
