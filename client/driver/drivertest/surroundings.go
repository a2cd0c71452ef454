package drivertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

var surroundingsChecks = map[string]func(*rig){
	"mounts are shown or refused":  mounts,
	"own directories are in reach": ownDirectories,
	"tasks join their network":     network,
}

// OpenDir returns a directory that any user can write to, which holds the file "name".
func OpenDir(r must.T, parent, name string) string {
	dir := filepath.Join(parent, name)
	must.NoError(r, os.MkdirAll(dir, 0o777))
	must.NoError(r, os.Chmod(dir, 0o777))
	must.NoError(r, os.WriteFile(filepath.Join(dir, "name"), []byte(name+"\n"), 0o644))
	return dir
}

func mounts(r *rig) {
	host := r.TempDir()
	r.task.Mounts = []driver.Mount{
		{HostPath: OpenDir(r, host, "fixed"), TaskPath: "data/in/side", ReadOnly: true},
		{HostPath: OpenDir(r, host, "open"), TaskPath: "/data"},
	}
	const script = "cat /data/name /data/in/side/name; echo new >/data/new; echo new >/data/in/side/new || echo refused"
	if driver.IsolationOf(r.driver) == driver.OnHost {
		r.task.Config = r.shell("true")
		_, err := r.driver.Start(Context(r), r.task)
		must.ErrorIs(r, err, driver.ErrInvalidTask)
		must.ErrorContains(r, err, "mount")
		return
	}
	must.True(r, r.run(script).Succeeded())
	must.Eq(r, "open\nfixed\nrefused\n", r.log("stdout.0"))
	must.FileContains(r, filepath.Join(host, "open", "new"), "new")
	must.FileNotExists(r, filepath.Join(host, "fixed", "new"))
}

func ownDirectories(r *rig) {
	if driver.IsolationOf(r.driver) == driver.OnHost {
		r.Skip("tasks see the host's paths")
	}
	OpenDir(r, r.task.Dir, "local")
	OpenDir(r, r.task.Dir, "secrets")
	OpenDir(r, filepath.Dir(r.task.SharedDir), "alloc")
	r.run(fmt.Sprintf("cat /local/name /secrets/name /alloc/name; echo new >/alloc/new; test -e %s || echo apart", r.task.Dir))
	must.Eq(r, "local\nsecrets\nalloc\napart\n", r.log("stdout.0"))
	must.FileContains(r, filepath.Join(r.task.SharedDir, "new"), "new")
}

func network(r *rig) {
	const identify = "readlink /proc/self/ns/net"
	r.task.Network = r.newNetwork()
	wanted, err := os.Stat(r.task.Network.Path)
	must.NoError(r, err)

	r.start(identify + "; exec " + string(r.sleeper))
	r.sleeper.Await(r, 1)
	joined, err := os.Stat(fmt.Sprintf("/proc/%d/ns/net", r.sleeper.PIDs()[0]))
	must.NoError(r, err)
	must.True(r, os.SameFile(wanted, joined))
	AwaitOutput(r, r.task, "]\n")
	first := r.log("stdout.0")
	if _, ok := r.driver.(driver.Execer); ok {
		must.Eq(r, first, r.exec(identify))
	}

	r.task.ID.Attempt++
	r.task.Network = nil
	r.run(identify)
	must.Eq(r, 1, strings.Count(r.log("stdout.0"), first), must.Sprint("the next task is in that network too"))
}

func (r *rig) newNetwork() *driver.Network {
	if owner, ok := r.driver.(driver.NetworkOwner); ok {
		made, err := owner.CreateNetwork(Context(r), r.task.ID.AllocID, "")
		must.NoError(r, err)
		r.Cleanup(func() { must.NoError(r, owner.DestroyNetwork(Context(r), r.task.ID.AllocID)) })
		return made
	}
	if os.Geteuid() != 0 {
		r.Skip("a network namespace needs root")
	}
	sleeper := NewSleeper(r)
	holder := exec.Command("unshare", "--net", "sh", "-c", "exec "+string(sleeper))
	must.NoError(r, holder.Start())
	r.Cleanup(func() {
		must.NoError(r, holder.Process.Kill())
		_ = holder.Wait()
	})
	sleeper.Await(r, 1)
	return &driver.Network{Path: fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)}
}
