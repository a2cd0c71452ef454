package allocdir

import (
	"errors"
	"io/fs"
	"os"
)

// Replace writes a file in a task's directory at one stroke. A link in its place
// is replaced, and none is followed out of that directory.
func (d Dir) Replace(task, name string, content []byte, mode fs.FileMode) error {
	root, err := os.OpenRoot(d.Path(task))
	if err != nil {
		return err
	}
	defer root.Close()
	draft := name + ".new"
	if err := root.RemoveAll(draft); err != nil {
		return err
	}
	out, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = out.Write(content)
	if err = errors.Join(err, out.Chmod(mode), out.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}
