// Package atomicfile replaces a file in one step, so that a reader finds the
// old content or the new and never a part.
package atomicfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Options say how a file is written.
type Options struct {
	// Sync makes the new file survive a power failure.
	Sync bool
	// Writer tells apart those who may write one file at the same time. Each has
	// a temporary file of a fixed name, so its next write clears what a crash left.
	Writer string
}

// Fill writes the content of the new file, which starts with mode 0600. It must not close it.
type Fill func(*os.File) error

// Bytes fills a file with content, and gives it exactly this mode.
func Bytes(content []byte, mode fs.FileMode) Fill {
	return func(file *os.File) error {
		_, err := file.Write(content)
		return errors.Join(err, file.Chmod(mode))
	}
}

// Write replaces the file at path. A link in its place is replaced, not followed.
func Write(path string, options Options, fill Fill) error { return write(host{}, path, options, fill) }

// WriteIn is Write for a name below root, out of which no link is followed.
func WriteIn(root *os.Root, name string, options Options, fill Fill) error {
	return write(root, name, options, fill)
}

// files is an os.Root or the host. A root would not do for Write, since it must
// be able to read its directory, and one for backups may be write-only.
type files interface {
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	Rename(from, to string) error
	RemoveAll(name string) error
}

type host struct{}

func (host) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, mode)
}
func (host) Rename(from, to string) error { return os.Rename(from, to) }
func (host) RemoveAll(name string) error  { return os.RemoveAll(name) }

func write(root files, name string, options Options, fill Fill) error {
	dir := filepath.Dir(name)
	sum := sha256.Sum256([]byte(filepath.Base(name) + "\x00" + options.Writer))
	temporary := filepath.Join(dir, fmt.Sprintf(".partial-%x", sum[:8]))
	if err := root.RemoveAll(temporary); err != nil {
		return err
	}
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil && options.Sync {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.RemoveAll(temporary)
		return err
	}
	// A directory cannot be synced on Windows, nor where it is write-only.
	if !options.Sync || runtime.GOOS == "windows" {
		return nil
	}
	parent, err := root.OpenFile(dir, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
