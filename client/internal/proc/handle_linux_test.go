package proc

import (
	"os/exec"
	"testing"

	"github.com/shoenig/test/must"
)

func TestExitOfAZombie(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "read line; exit 3")
	input, err := cmd.StdinPipe()
	must.NoError(t, err)
	must.NoError(t, cmd.Start())
	id, err := Identify(cmd.Process.Pid)
	must.NoError(t, err)
	handle := id.Open()
	defer handle.Close()
	_, known := handle.Exit()
	must.False(t, known)

	must.NoError(t, input.Close())
	must.NoError(t, id.Wait(t.Context()))
	status, known := id.ZombieExit()
	must.True(t, known)
	must.Eq(t, 3, status.ExitStatus())
	_, known = ID{PID: id.PID, Start: id.Start - 1}.Open().Exit()
	must.False(t, known, must.Sprint("an earlier owner of the PID"))

	must.Error(t, cmd.Wait())
	_, known = id.Open().Exit()
	must.False(t, known, must.Sprint("opened too late"))
}
