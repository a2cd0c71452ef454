package allocdir

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Give makes a user the owner of root's files in a task's directory, such as a payload, or what an earlier release
// or a predecessor left there. It leaves out private/ and the paths in except, which start with the task's name.
func (d Dir) Give(task string, uid, gid int, except []string) error {
	return d.within(func(root *os.Root) error {
		dir, err := root.OpenFile(task, ReadFlags|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		gift{task, uid, gid, append(slices.Clip(except), filepath.Join(task, private))}.giveEntries(dir, task)
		return nil
	})
}

type gift struct {
	task     string
	uid, gid int
	except   []string
}

// giveEntries skips what it cannot change: a task may do without it, and other tasks may be changing the directory.
func (g gift) giveEntries(dir *os.File, path string) {
	entries, _ := dir.ReadDir(-1)
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		if !entry.IsDir() && !entry.Type().IsRegular() || slices.Contains(g.except, name) {
			continue
		}
		// O_PATH breaks no lease, and asks nothing of a mount that hangs.
		if file, err := openIn(dir, entry.Name(), unix.O_PATH); err == nil {
			if name == filepath.Join(g.task, Secrets) || checkSameMount(dir, file) == nil {
				g.give(file, name)
			}
			file.Close()
		}
	}
}

func (g gift) give(file *os.File, name string) {
	info, err := file.Stat()
	if err != nil {
		return
	}
	stat := info.Sys().(*syscall.Stat_t)
	// A task's own trees can be large, and are not searched. So a directory is given only after its entries.
	if info.IsDir() && (stat.Uid == 0 || filepath.Dir(name) == g.task) {
		if dir, err := openIn(file, ".", ReadFlags); err == nil {
			g.giveEntries(dir, name)
			dir.Close()
		}
	}
	// A file's second name may be one outside the allocation.
	if stat.Uid == 0 && (info.IsDir() || info.Mode().IsRegular() && stat.Nlink == 1) {
		_ = unix.Fchownat(int(file.Fd()), "", g.uid, g.gid, unix.AT_EMPTY_PATH)
	}
}
