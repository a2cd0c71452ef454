package exec

import (
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper"
)

// giveFiles makes the task's user the owner of what the agent has made for it, since it cannot override their modes.
func giveFiles(task *driver.Task, user *keeper.User) error {
	if user == nil || user.UID == 0 {
		return nil
	}
	for _, mount := range task.Mounts {
		// The first writer keeps a volume, and one that is open to all stays as it is.
		var stat unix.Stat_t
		if mount.Unowned && !mount.ReadOnly && unix.Lstat(mount.HostPath, &stat) == nil && stat.Uid == 0 && stat.Mode&0o007 != 0o007 {
			if err := os.Lchown(mount.HostPath, int(user.UID), -1); err != nil {
				return err
			}
		}
	}
	return allocdir.Dir(path.Dir(task.Dir)).Give(path.Base(task.Dir), int(user.UID), int(user.GID), task.RootFiles)
}

func removeChroot(task *driver.Task, system map[string]string) error {
	return allocdir.Dir(path.Dir(task.Dir)).RemoveChroot(path.Base(task.Dir), system)
}

// Reinstate implements driver.Reinstater.
func (d *Driver) Reinstate(taskDir string) error {
	return allocdir.Dir(path.Dir(taskDir)).RebuildChroot(path.Base(taskDir), d.config.System())
}
