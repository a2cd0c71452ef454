package template

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/drover/drover/client/driver"
)

// overlaid lists the allocation's directories that the task sees through an overlay mount. An overlay
// keeps showing the old file after a rename, so files there are written in place.
func (s *session) overlaid() (dirs []string) {
	if driver.IsolationOf(s.node.Drivers[s.alloc.Look().Task(s.task).Driver]) == driver.InChroot {
		for _, target := range s.ChrootEnv {
			dirs = append(dirs, path.Join(s.task, target)+"/")
		}
	}
	return dirs
}

// openOverlaid opens a file that has to be written in place. It returns nil for
// any other, for one that is not there yet, and for any kind of link.
func (f files) openOverlaid(root *os.Root, name string) *os.File {
	if !slices.ContainsFunc(f.overlaid, func(dir string) bool { return strings.HasPrefix(name, dir) }) {
		return nil
	}
	found, err := root.Lstat(name)
	if err != nil || !found.Mode().IsRegular() {
		return nil
	}
	file, err := root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(found, opened) || opened.Sys().(*syscall.Stat_t).Nlink != 1 {
		file.Close()
		return nil
	}
	return file
}
