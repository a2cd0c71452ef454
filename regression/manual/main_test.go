// Package manual runs what the manual tells its reader to run: the tutorial's commands, and the example jobs.
package manual

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func inRepo(t *testing.T, name string) string {
	t.Helper()
	root, err := harness.RepoRoot()
	must.NoError(t, err)
	return filepath.Join(root, name)
}

func readRepo(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(inRepo(t, name))
	must.NoError(t, err)
	return string(text)
}
