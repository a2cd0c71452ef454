package keeper_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/drivertest"
)

func TestAnAllocationIDInTheEnvironmentMakesNoTask(t *testing.T) {
	n, allocID := newNode(t), rand.Text()
	n.open()
	// The first is like an operator's script that uses the variable's name.
	for _, env := range [][]string{nil, {"NOMAD_TASK_NAME=web"}} {
		process := exec.Command("sleep", "60")
		process.Env = append(env, "NOMAD_ALLOC_ID="+allocID)
		must.NoError(t, process.Start())
		t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	}
	drivertest.Eventually(t, "the task to be found", func() bool { return slices.Contains(n.straysOf(allocID), "web") })
	must.Eq(t, []string{"web"}, n.straysOf(allocID))
}

func (n *node) straysOf(allocID string) (tasks []string) {
	strays, err := n.client.Inventory().Strays(n.ctx)
	must.NoError(n, err)
	for _, stray := range strays {
		if stray.AllocID == allocID {
			tasks = append(tasks, stray.Task)
		}
	}
	return tasks
}

func TestARecordThatGoesDuringTheListingIsSkipped(t *testing.T) {
	n := newNode(t)
	n.open()
	// A link to nothing is listed and then not found, like a record that the keeper removes meanwhile.
	gone := filepath.Join(n.dir, "tasks", "gone.json")
	must.NoError(t, os.Symlink("nothing", gone))
	defer os.Remove(gone)
	ids, err := n.client.Inventory().List()
	must.NoError(t, err)
	must.SliceEmpty(t, ids)
}
