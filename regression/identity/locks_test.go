package identity

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// holdLock starts a command under a lock, and returns the PID of a process that its shell started.
func holdLock(t *testing.T, c *harness.Cluster, script string) (*harness.Command, int) {
	t.Helper()
	holder := c.Spawn("var", "lock", "-ttl=10s", "-delay=1s", "job", script+` sleep 300 & echo "$! holds"; wait`)
	holder.AwaitOutput("holds")
	pid, err := strconv.Atoi(strings.Fields(holder.Output())[0])
	must.NoError(t, err)
	return holder, pid
}

func awaitEnd(c *harness.Cluster, pid int) {
	c.Await("the command to end", func() bool {
		_, live := harness.FindProcess(pid)
		return !live
	})
}

func TestALockKeepsOthersOutWhileItIsRenewed(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	put(t, c, "job", "kept")
	holder, pid := holdLock(t, c, "")
	waiter := c.Spawn("var", "lock", "-backoff=50ms", "job", "echo my turn")
	waiter.AwaitOutput("Waiting for the lock")
	must.Eq(t, "", c.MustRun("var", "lock", "-early-return", "job", "echo ran").Stdout)
	mustFail(t, c.Run("var", "put", "-force", "job", "k=v"), "locked")
	mustFail(t, c.Run("var", "purge", "job"), "locked")

	// This one is younger than the first and just as long, but nobody renews it.
	abandoned := &api.Variable{Path: "abandoned", Lock: &api.VariableLock{TTL: "10s", LockDelay: "1s"}}
	abandoned, _, err := c.API().Variables().AcquireLock(abandoned, nil)
	must.NoError(t, err)
	freed, _, err := c.API().Variables().Read("abandoned", &api.QueryOptions{WaitIndex: abandoned.ModifyIndex, WaitTime: harness.Patience})
	must.NoError(t, err)
	must.Nil(t, freed.Lock)
	_, _, err = c.API().Variables().RenewLock(abandoned, nil)
	must.ErrorContains(t, err, "409")
	must.True(t, waiter.Running())

	holder.Signal(os.Interrupt)
	must.Eq(t, "my turn\n", waiter.Wait().Stdout)
	awaitEnd(c, pid)
	must.Eq(t, "kept", c.MustRun("var", "get", "-item=k", "job").Stdout)
	mustFail(t, c.Run("var", "lock", "job", "exit 3"), "exit status 3")
}

func TestACommandIsEndedWhenItsLockCannotBeRenewed(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	holder, pid := holdLock(t, c, "trap '' TERM;")
	c.Server().Pause()
	defer c.Server().Resume()
	mustFail(t, holder.Wait(), "the lock was lost")
	awaitEnd(c, pid)
}
