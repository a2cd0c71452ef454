package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/atomicfile"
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

// writeFile needs the lock. A reader sees the old token or the new one, never a part.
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
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return atomicfile.WriteIn(root, name, atomicfile.Options{}, func(file *os.File) error {
		_, err := file.WriteString(t.held.Token)
		return errors.Join(err, file.Chmod(t.chownToTask(file)))
	})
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
