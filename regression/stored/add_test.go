package stored

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

var newSet = flag.String("add", "", "the name of a set for TestAddSet to add to testdata")

// TestAddSet is the generator. It is a test so that it runs in the harness's sandbox.
func TestAddSet(t *testing.T) {
	if *newSet == "" {
		t.Skip("it runs only with -add NAME")
	}
	must.Zero(t, os.Geteuid(), must.Sprint("a set is made as root, so that it has mounts and cgroups"))
	dir := filepath.Join("testdata", *newSet)
	must.NoError(t, os.MkdirAll("testdata", 0o755))
	must.NoError(t, os.Mkdir(dir, 0o755), must.Sprint("a set is never rewritten; choose a new name"))
	t.Cleanup(func() {
		if t.Failed() {
			_ = os.RemoveAll(dir)
		}
	})

	h := history{cluster: newCluster(t), facts: &facts{Allocs: map[string]string{}}}
	h.Build = strings.Fields(h.MustRun("version").Stdout)[1]
	h.play()

	// The server's last moments have no writes, so its directory and the backup hold the same state.
	h.client.PowerOff()
	h.Await("the evaluations to settle", func() bool {
		pending, _, err := h.API().Evaluations().List(&api.QueryOptions{Namespace: "*", Params: map[string]string{"status": "pending"}})
		return err == nil && len(pending) == 0
	})
	h.MustRun("operator", "snapshot", "save", snapshotFile)
	h.server.PowerOff()

	backup, err := os.ReadFile(filepath.Join(h.Dir, snapshotFile))
	must.NoError(t, err)
	known, err := json.MarshalIndent(h.facts, "", "  ")
	must.NoError(t, err)
	for name, content := range map[string][]byte{
		serverFile:   pack(t, h.server.Dir, "data"),
		clientFile:   pack(t, h.client.Dir, "data", "storage"),
		snapshotFile: backup,
		factsFile:    append(known, '\n'),
	} {
		must.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	repo, err := harness.RepoRoot()
	must.NoError(t, err)
	checkSmallAndNeutral(t, set{dir: dir}, filepath.Dir(h.Dir), repo)
}
