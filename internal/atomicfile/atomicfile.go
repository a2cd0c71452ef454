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
func Write(path string, options Options, fill Fill) error {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	return WriteIn(root, filepath.Base(path), options, fill)
}

// WriteIn is Write for a name below root, out of which no link is followed.
func WriteIn(root *os.Root, name string, options Options, fill Fill) error {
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
		_ = root.Remove(temporary)
		return err
	}
	// Windows cannot sync a directory.
	if !options.Sync || runtime.GOOS == "windows" {
		return nil
	}
	parent, err := root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}
