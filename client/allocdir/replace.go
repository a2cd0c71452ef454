package allocdir

import (
	"io/fs"
	"os"

	"github.com/drover/drover/internal/atomicfile"
)

// Replace writes a file in a task's directory atomically. A link in its place
// is replaced, and none is followed out of that directory.
func (d Dir) Replace(task, name string, content []byte, mode fs.FileMode) error {
	root, err := os.OpenRoot(d.Path(task))
	if err != nil {
		return err
	}
	defer root.Close()
	return atomicfile.WriteIn(root, name, atomicfile.Options{}, atomicfile.Bytes(content, mode))
}
