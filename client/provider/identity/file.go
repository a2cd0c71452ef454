package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/taskfile"
	"github.com/drover/drover/model"
)

// fileName is a path as the job would write it.
func (t *token) fileName() string {
	switch {
	case t.spec.Filepath != "":
		return t.spec.Filepath
	case t.spec.Name == model.DefaultIdentity:
		return filepath.Join(allocdir.Secrets, "nomad_token")
	}
	return filepath.Join(allocdir.Secrets, "nomad_"+t.spec.Name+".jwt")
}

// writeFile needs the lock.
func (t *token) writeFile() error {
	if !t.spec.File {
		return nil
	}
	if err := t.replace(); err != nil {
		return fmt.Errorf("writing %s: %w", t.fileName(), err)
	}
	return nil
}

func (t *token) replace() error {
	env, err := t.alloc.Env(t.name)
	if err != nil {
		return err
	}
	name, err := env.AllocPath(t.fileName())
	if err != nil {
		return err
	}
	root, err := t.alloc.Dir().Open()
	if err != nil {
		return err
	}
	defer root.Close()
	if err := allocdir.MakeDirs(root, filepath.Dir(name), -1, -1); err != nil {
		return err
	}
	return taskfile.Replace(t.alloc, root, name, taskfile.Options{Overlaid: t.mayBeOverlaid(name)}, func(file *os.File) error {
		_, err := file.WriteString(t.held.Token)
		return errors.Join(err, file.Chmod(t.chownToTask(file)))
	})
}

// mayBeOverlaid is true of a file among those of the host in a task's chroot, such as one in /etc.
func (t *task) mayBeOverlaid(name string) bool {
	within, own := strings.CutPrefix(name, t.name+"/")
	top, _, nested := strings.Cut(within, "/")
	return t.isolation == driver.InChroot && own && nested && top != allocdir.Local && top != allocdir.Secrets
}

// chownToTask gives the file to the task's user if this host knows that
// user, and returns the mode that lets the task read it.
func (t *task) chownToTask(file *os.File) fs.FileMode {
	if t.user == "" || t.isolation == driver.InImage {
		return 0o644
	}
	if found, err := user.Lookup(t.user); err == nil {
		if uid, err := strconv.Atoi(found.Uid); err == nil && file.Chown(uid, -1) == nil {
			return 0o600
		}
	}
	return 0o644
}
