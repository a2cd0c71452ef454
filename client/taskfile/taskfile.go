// Package taskfile replaces a file that a running task may be reading, such as a
// template or a token, in such a way that the task sees the new content.
package taskfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/atomicfile"
)

// Options say how a file is replaced.
type Options struct {
	// Writer tells apart the tasks that may write one file at the same time.
	Writer string
	// Overlaid says that a task sees the file through an overlay mount. The file's
	// name then starts with that task's directory.
	Overlaid bool
}

// Replace writes a file below root, which lies within the allocation. It does so in one step, unless a container
// has the file itself mounted: that would keep showing the old file after a rename.
// A link in the file's place is replaced, not followed.
func Replace(alloc provide.Alloc, root *os.Root, name string, options Options, fill atomicfile.Fill) error {
	if options.Overlaid {
		return replaceOverlaid(alloc, root, name, options.Writer, fill)
	}
	if found, err := root.Lstat(name); err == nil && isPlain(found) && isMounted(alloc, found) {
		return overwrite(root, name, found, fill)
	}
	return atomicfile.WriteIn(root, name, atomicfile.Options{Writer: options.Writer}, fill)
}

// linkedDir, in a task's directory, holds the files that the task finds through links in an overlay.
const linkedDir = ".linked"

// Linked says where the content of an overlaid file is. Both names start with the task's directory.
func Linked(name string) string {
	task, within, _ := strings.Cut(name, "/")
	return filepath.Join(task, linkedDir, within)
}

// replaceOverlaid makes the file a link to one outside the overlay, since an overlay keeps showing the old file after a rename.
func replaceOverlaid(alloc provide.Alloc, root *os.Root, name, writer string, fill atomicfile.Fill) error {
	task, within, _ := strings.Cut(name, "/")
	// A running task may have looked at this file, such as one that an earlier release wrote, and would not see a link.
	if found, err := root.Lstat(name); err == nil && isPlain(found) && alloc.Look().Tasks[task].Phase == lifecycle.Running {
		return overwrite(root, name, found, fill)
	}
	file := Linked(name)
	if err := allocdir.MakeDirs(root, filepath.Dir(file), -1, -1); err != nil {
		return err
	}
	if err := Replace(alloc, root, file, Options{Writer: writer}, fill); err != nil {
		return err
	}
	link := strings.Repeat("../", strings.Count(within, "/")) + filepath.Join(linkedDir, within)
	if present, _ := root.Readlink(name); present == link {
		return nil
	}
	made := file + ".link"
	_ = root.Remove(made) // A crash may have left it.
	if err := root.Symlink(link, made); err != nil {
		return err
	}
	return root.Rename(made, name)
}

// ReplaceSecret is Replace for a file in a task's secrets/ that the task can read, whoever it runs as.
func ReplaceSecret(alloc provide.Alloc, task, name, content string) error {
	root, err := os.OpenRoot(alloc.Dir().Path(task))
	if err != nil {
		return err
	}
	defer root.Close()
	return Replace(alloc, root, filepath.Join(allocdir.Secrets, name), Options{}, atomicfile.Bytes([]byte(content), 0o644))
}

// isPlain is false for a file with a second name, which may be one outside the allocation.
func isPlain(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1
}

// isMounted reports whether any task of the group binds this very file.
func isMounted(alloc provide.Alloc, file fs.FileInfo) bool {
	for _, task := range alloc.Look().Alloc.TaskGroup().Tasks {
		if !driver.Binds(task.Driver) {
			continue
		}
		// A task whose config cannot be worked out has not started.
		env, err := alloc.Env(task.Name)
		if err != nil {
			continue
		}
		config, _ := env.Config(task.Config)
		for _, source := range driver.BindSources(task.Driver, config) {
			if !filepath.IsAbs(source) {
				source = alloc.Dir().Path(task.Name, source)
			}
			// A path elsewhere on the host is not looked at, since it may be a mount that hangs.
			if !strings.HasPrefix(filepath.Clean(source), alloc.Dir().Path()+"/") {
				continue
			}
			if info, err := os.Stat(source); err == nil && os.SameFile(info, file) {
				return true
			}
		}
	}
	return false
}

// overwrite never leaves the file empty: it cuts off the old content's tail last.
func overwrite(root *os.Root, name string, found fs.FileInfo, fill atomicfile.Fill) error {
	const flags = os.O_WRONLY | syscall.O_NONBLOCK
	file, err := root.OpenFile(name, flags, 0)
	// An agent that is not root may not write its own read-only file. fill sets the mode again.
	if errors.Is(err, fs.ErrPermission) && root.Chmod(name, found.Mode().Perm()|0o200) == nil {
		file, err = root.OpenFile(name, flags, 0)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(found, opened) || !isPlain(opened) {
		return errors.Join(err, errors.New("the file was replaced meanwhile"))
	}
	if err := fill(file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync())
}
