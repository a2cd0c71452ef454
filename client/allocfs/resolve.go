package allocfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/model"
)

// These are the kernel's limits too.
const (
	maxLinks     = 40
	maxPathBytes = 4096
)

var errEscapes = model.Denied.Errorf("Path escapes the alloc directory")

// An entry is a file of any kind, opened with O_PATH.
type entry struct {
	*os.File
	info  fs.FileInfo
	mount string
}

// A walk resolves a path one name at a time. An os.Root would follow links by itself, also into secrets, and would
// cross mounts. Each step starts from an open directory, so a task gains nothing by renaming things meanwhile.
type walk struct {
	dir allocdir.Dir
	// stack starts with the allocation's directory, and ends at the current position.
	stack     []entry
	remaining []string
	links     int
}

func resolve(dir allocdir.Dir, name string) (entry, error) {
	if len(name) > maxPathBytes {
		return entry{}, model.Invalid.Errorf("the path is longer than %d bytes", maxPathBytes)
	}
	root, err := openRoot(string(dir))
	if err != nil {
		return entry{}, failure(name, err)
	}
	w := &walk{dir: dir, stack: []entry{root}, remaining: strings.Split(name, "/")}
	defer w.backTo(0)
	for len(w.remaining) > 0 {
		if err := w.step(name); model.KindOf(err) != "" {
			return entry{}, err
		} else if err != nil {
			return entry{}, failure(name, err)
		}
	}
	found := w.here()
	w.stack = w.stack[:len(w.stack)-1]
	return found, nil
}

func (w *walk) here() entry { return w.stack[len(w.stack)-1] }

func (w *walk) backTo(depth int) {
	for _, e := range w.stack[depth:] {
		e.Close()
	}
	w.stack = w.stack[:depth]
}

func (w *walk) step(asked string) error {
	name := w.remaining[0]
	w.remaining = w.remaining[1:]
	switch {
	case !w.here().info.IsDir():
		return syscall.ENOTDIR
	case name == "" || name == ".":
		return nil
	case name == ".." && len(w.stack) == 1:
		return errEscapes
	case name == "..":
		w.backTo(len(w.stack) - 1)
		return nil
	case w.isSecret(name):
		return model.Denied.Errorf("Reading secret file prohibited: %s", asked)
	}
	next, err := w.here().child(name)
	if err != nil {
		return err
	}
	if next.info.Mode()&fs.ModeSymlink != 0 {
		defer next.Close()
		return w.follow(next)
	}
	w.stack = append(w.stack, next)
	if next.mount != w.stack[0].mount {
		return model.Denied.Errorf("%v: %s leads into a mount", errEscapes, asked)
	}
	return nil
}

// isSecret ignores case, as some file systems do.
func (w *walk) isSecret(name string) bool {
	inTask := len(w.stack) == 2 && w.here().Name() != allocdir.Shared
	return inTask && (strings.EqualFold(name, allocdir.Secrets) || strings.EqualFold(name, "private"))
}

func (w *walk) follow(link entry) error {
	if w.links++; w.links > maxLinks {
		return syscall.ELOOP
	}
	target, err := link.target()
	if err != nil {
		return err
	}
	if filepath.IsAbs(target) {
		var inside bool
		if target, inside = w.cutDir(target); !inside {
			return errEscapes
		}
		w.backTo(1)
	}
	w.remaining = append(strings.Split(target, "/"), w.remaining...)
	return nil
}

// cutDir takes the allocation's directory off the front of a host's path. A
// task may know that directory by its name without links.
func (w *walk) cutDir(path string) (rest string, inside bool) {
	unlinked, _ := filepath.EvalSymlinks(string(w.dir))
	for _, dir := range []string{string(w.dir), unlinked} {
		if rest, inside = strings.CutPrefix(path, dir); inside && dir != "" && (rest == "" || rest[0] == '/') {
			return rest, true
		}
	}
	return "", false
}
