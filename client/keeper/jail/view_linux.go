package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// view shows parts of the host to a task, read-only and without what is hidden.
//
// A directory is shown as an overlay. There a whiteout hides a name whatever the host puts in its
// place, no capability removes it, and a socket or a FIFO leads to no process of the host.
type view struct {
	root   tree
	hidden hidden
	// mounts gives the type of each file system of the host, by its mount point.
	mounts map[string]string
	// scratch holds the layers with the whiteouts, outside the task's root.
	scratch tree
	layers  int
}

// noOwnFiles stands for the descriptor of a directory in which the task has nothing.
const noOwnFiles = -1

// show mounts source at target, with the files of the directory own on top.
func (v *view) show(source, target string, own int) error {
	host, err := unix.Open(source, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return &os.PathError{Op: "open", Path: source, Err: err}
	}
	if kind := kindOf(host); kind == unix.S_IFSOCK || kind == unix.S_IFIFO {
		return nil
	} else if kind != unix.S_IFDIR {
		return v.root.attachBind(target, source, readOnly)
	}
	if own == noOwnFiles && mayHang(v.mounts[source]) {
		return v.showEntries(source, target)
	}
	merged, err := v.overlay(source, host, own)
	if err != nil && own == noOwnFiles {
		return v.showEntries(source, target)
	} else if err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	if err := v.root.attach(target, merged); err != nil {
		return err
	}
	return v.showSubmounts(binding{source: source, target: target}, own)
}

// mayHang is true of a file system that has a server. Making an overlay waits for its answer.
func mayHang(kind string) bool {
	return strings.HasPrefix(kind, "fuse") || slices.Contains([]string{"nfs", "nfs4", "cifs", "smb3", "ceph", "9p"}, kind)
}

// showSubmounts adds what an overlay leaves out.
func (v *view) showSubmounts(part binding, own int) error {
	var shown hidden
	for _, point := range slices.Sorted(maps.Keys(v.mounts)) {
		rest, inside := below(part.source, point)
		if !inside || shown.covers(point) || v.hidden.inside(part.source).covers(point) || v.mounts[point] == "autofs" {
			continue
		}
		shown = append(shown, point)
		ownBelow, displaced := openOwn(own, rest)
		// A later mount or a whiteout may have taken its mount point away.
		if _, err := os.Lstat(fdPath(v.root.fd) + part.targetOf(point)); err != nil || displaced {
			continue
		}
		if err := v.show(point, part.targetOf(point), ownBelow); err != nil {
			return err
		}
	}
	return nil
}

// openOwn opens a directory below own. displaced says that the task has a file or a link on that path.
func openOwn(own int, path string) (fd int, displaced bool) {
	for name := range strings.SplitSeq(path, "/") {
		var err error
		if own, err = unix.Openat(own, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
			return noOwnFiles, false
		} else if kindOf(own) != unix.S_IFDIR {
			return noOwnFiles, true
		}
	}
	return own, false
}

func (v *view) overlay(source string, host, own int) (tree, error) {
	v.layers++
	mask := fdPath(v.scratch.fd) + "/" + strconv.Itoa(v.layers)
	if err := copyDir(source, mask); err != nil {
		return tree{}, err
	}
	layers, left := mask+":"+fdPath(host), v.hidden.inside(source)
	if own != noOwnFiles {
		layers = fdPath(own) + ":" + layers
		left = slices.Concat(left, closedDirs(source, own))
		slices.Sort(left)
	}
	for _, path := range left.inside(source) {
		if err := whiteOut(source, mask, path); err != nil {
			return tree{}, err
		}
	}
	return newFS("overlay", readOnly, "lowerdir="+layers)
}

// closedDirs lists the host's directories that are closed to others, and that the task has too.
// An overlay would show their files under the mode of the task's directory.
func closedDirs(source string, own int) (closed hidden) {
	entries, _ := os.ReadDir(fdPath(own))
	for _, entry := range entries {
		path := filepath.Join(source, entry.Name())
		if !entry.IsDir() {
			continue
		} else if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			continue
		} else if info.Mode()&0o005 != 0o005 {
			closed = append(closed, path)
		} else if ownBelow, _ := openOwn(own, entry.Name()); ownBelow != noOwnFiles {
			closed = append(closed, closedDirs(path, ownBelow)...)
		}
	}
	return closed
}

// whiteOut marks path, which lies in source, as deleted in the layer mask.
func whiteOut(source, mask, path string) error {
	rest, _ := below(source, path)
	names := strings.Split(rest, "/")
	for _, name := range names[:len(names)-1] {
		source, mask = filepath.Join(source, name), mask+"/"+name
		if _, err := os.Lstat(mask); err == nil {
			continue
		} else if err := copyDir(source, mask); err != nil {
			return err
		}
	}
	return os.NewSyscallError("mknod", unix.Mknod(mask+"/"+names[len(names)-1], unix.S_IFCHR, 0))
}

// copyDir makes an empty directory with the owner and the mode of source.
func copyDir(source, copied string) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(source, &stat); err != nil {
		return &os.PathError{Op: "stat", Path: source, Err: err}
	}
	if err := unix.Mkdir(copied, stat.Mode&0o7777); err != nil {
		return &os.PathError{Op: "mkdir", Path: copied, Err: err}
	}
	// This fails only for an owner outside our user namespace, whom no task can be.
	_ = os.Lchown(copied, int(stat.Uid), int(stat.Gid))
	return nil
}

// showEntries serves where no overlay can be made. It binds, one by one, whatever is not hidden.
func (v *view) showEntries(source, target string) error {
	inside := v.hidden.inside(source)
	if len(inside) == 0 {
		return v.root.attachBind(target, source, readOnly)
	}
	v.layers++
	dir := fdPath(v.scratch.fd) + "/" + strconv.Itoa(v.layers)
	entries, err := os.ReadDir(source)
	if err = errors.Join(err, copyDir(source, dir)); err != nil {
		return err
	}
	if err := v.root.attachBind(target, dir, readOnly); err != nil {
		return err
	}
	for _, entry := range entries {
		from, to, made := filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name()), dir+"/"+entry.Name()
		switch {
		case inside.covers(from):
		case entry.Type() == fs.ModeSymlink:
			link, _ := os.Readlink(from)
			err = os.Symlink(link, made)
		case entry.IsDir():
			err = errors.Join(os.Mkdir(made, 0o755), v.showEntries(from, to))
		case entry.Type().IsRegular():
			err = errors.Join(os.WriteFile(made, nil, 0o644), v.root.attachBind(to, from, readOnly))
		}
		// The host may have removed it meanwhile.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
