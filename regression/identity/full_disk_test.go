package identity

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestAFileThatCannotBeWrittenWholeIsRemoved(t *testing.T) {
	t.Parallel()
	c, dir := harness.New(t, harness.Layout{Dev: true}), t.TempDir()
	for _, line := range []string{"var init", "job init", "volume init", "node pool init", "tls ca create"} {
		command := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f 0; exec "$0" "$@"`, c.Binary}, strings.Fields(line)...)...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		must.Error(t, err)
		must.StrContains(t, string(output), "file too large")
		left, err := os.ReadDir(dir)
		must.NoError(t, err)
		must.SliceEmpty(t, left, must.Sprint(line))
	}
}
