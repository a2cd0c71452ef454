package allocdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// MakeDirs makes what is missing of a path, open to all whatever the agent's umask. An ID of -1 leaves the agent's.
func MakeDirs(root *os.Root, name string, uid, gid int) error {
	var path string
	for part := range strings.SplitSeq(filepath.Clean(name), "/") {
		path = filepath.Join(path, part)
		if err := root.Mkdir(path, 0o755); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		dir, err := root.OpenFile(path, ReadFlags|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Chown(uid, gid), dir.Chmod(0o755), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}
