package identity

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestACommandDoesNotOutliveAKilledLockHolder(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	file := c.File("pid", "")
	holder := c.Spawn("var", "lock", "-verbose", "-delay=1s", "job", `trap '' TERM; sleep 300 & echo $! > `+file+`; wait`)
	holder.AwaitOutput("The command has started")
	c.Await("the PID", func() bool { return strings.HasSuffix(read(t, file), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, file)))
	must.NoError(t, err)
	_, live := harness.FindProcess(pid)
	must.True(t, live)
	holder.Signal(os.Kill)
	awaitEnd(c, pid)
}
