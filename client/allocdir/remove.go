package allocdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errMounted = errors.New("something is mounted there")

// Remove deletes the directory. One that is gone is success. What is mounted in
// it is unmounted and never entered; if that is not allowed, Remove fails.
func (d Dir) Remove() error {
	err := Dir(filepath.Dir(string(d))).within(func(parent *os.Root) error {
		return removeAll(parent, filepath.Base(string(d)))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// openUnmounted opens a file only if no mount lies between the root and it.
func openUnmounted(root *os.Root, name string, flags int) (*os.File, error) {
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()
	file, err := root.OpenFile(name, flags, 0)
	if err != nil {
		return nil, err
	}
	if err := checkSameMount(top, file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func checkSameMount(parent, file *os.File) error {
	outer, outerErr := mountID(parent)
	inner, innerErr := mountID(file)
	if err := errors.Join(outerErr, innerErr); err != nil || outer == inner {
		return err
	}
	return fmt.Errorf("%s: %w", file.Name(), errMounted)
}

func removeAll(root *os.Root, name string) error {
	parent, err := openUnmounted(root, filepath.Dir(name), ReadFlags|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer parent.Close()
	return removeEntry(parent, filepath.Base(name))
}

// removeEntry goes by descriptors, so neither a link nor a mount that appears
// meanwhile can lead it elsewhere.
func removeEntry(parent *os.File, name string) error {
	err := unlink(parent, name)
	// Mounts can be stacked.
	const maxStackedMounts = 100
	for tries := 0; errors.Is(err, unix.EBUSY) && tries < maxStackedMounts; tries++ {
		if err := detach(parent, name); err != nil {
			return fmt.Errorf("%s: %w, which cannot be unmounted: %w", filepath.Join(parent.Name(), name), errMounted, err)
		}
		err = unlink(parent, name)
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
		if err := removeContents(parent, name); err != nil {
			return err
		}
		err = unlink(parent, name)
	}
	if err != nil {
		return &os.PathError{Op: "remove", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	return nil
}

// unlink removes a file or an empty directory. A mount point is busy.
func unlink(parent *os.File, name string) error {
	err := unix.Unlinkat(int(parent.Fd()), name, 0)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.EPERM) {
		if dirErr := unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR); !errors.Is(dirErr, unix.ENOTDIR) {
			err = dirErr
		}
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

func removeContents(parent *os.File, name string) error {
	if os.Geteuid() != 0 {
		// A read-only directory would stop this agent. If it stays so, the removal says it.
		_ = unix.Fchmodat(int(parent.Fd()), name, 0o700, 0)
	}
	dir, err := openIn(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := checkSameMount(parent, dir); err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if failure := removeEntry(dir, name); err == nil {
			err = failure
		}
	}
	return err
}

// openIn opens an entry of a directory, and never what a link there leads to.
func openIn(parent *os.File, name string, flags int) (*os.File, error) {
	path := filepath.Join(parent.Name(), name)
	fd, err := unix.Openat(int(parent.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
