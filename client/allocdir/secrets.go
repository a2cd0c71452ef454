package allocdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// MountSecrets makes a task's secrets/ and private/ live in memory, unless they
// do already. The error is fs.ErrPermission if the agent may not mount.
func (d Dir) MountSecrets(task string, megabytes int) error {
	return d.within(func(root *os.Root) error {
		taskDir, err := root.OpenFile(task, ReadFlags|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer taskDir.Close()
		return errors.Join(mountOnce(taskDir, Secrets, max(megabytes, 1)), mountOnce(taskDir, private, 1))
	})
}

func mountOnce(parent *os.File, name string, megabytes int) error {
	dir, err := openIn(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := checkSameMount(parent, dir); errors.Is(err, errMounted) {
		return nil
	} else if err != nil {
		return err
	}
	return mountTmpfs(dir, megabytes)
}

// DropSecrets unmounts and removes what should not outlast the tasks.
func (d Dir) DropSecrets(tasks []string) error {
	err := d.within(func(root *os.Root) (err error) {
		for _, task := range tasks {
			if isDir(root, task) {
				err = errors.Join(err, removeAll(root, filepath.Join(task, Secrets)), removeAll(root, filepath.Join(task, private)))
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
