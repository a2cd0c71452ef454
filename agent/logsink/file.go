// Package logsink has the destinations that the agent's log goes to besides standard
// output: a file that rotates, and syslog.
package logsink

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// rotationRetry spaces the attempts to rotate a file that cannot be renamed.
const rotationRetry = time.Minute

// Rotation says when the file is rotated, and how many old files are kept. Zero means no limit.
type Rotation struct {
	Bytes    int64
	Age      time.Duration
	MaxFiles int
}

// File is a log file. It is not safe for concurrent use.
type File struct {
	path   string
	limits Rotation
	now    func() time.Time

	out *os.File
	// regular is false for a device, a pipe or a link, which must keep its name.
	regular bool
	size    int64
	begun   time.Time
	retryAt time.Time
}

// OpenFile appends to the file at path, or to nomad.log if path is a folder.
func OpenFile(path string, limits Rotation) (*File, error) {
	if info, err := os.Stat(path); strings.HasSuffix(path, "/") || err == nil && info.IsDir() {
		path = filepath.Join(path, "nomad.log")
	}
	f := &File{path: path, limits: limits, now: time.Now}
	if err := f.Reopen(); err != nil {
		return nil, err
	}
	return f, nil
}

// Reopen opens the path again. If that fails, writes continue to the file
// that was open.
func (f *File) Reopen() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	info, err := os.Lstat(f.path)
	if err != nil {
		return errors.Join(err, out.Close())
	}
	if info.Size() == 0 {
		f.begun = f.now()
	} else if f.out == nil {
		f.begun = info.ModTime()
	}
	previous := f.out
	f.out, f.regular, f.size = out, info.Mode().IsRegular(), info.Size()
	if previous != nil {
		return previous.Close()
	}
	return nil
}

// Write appends one record, which is never split between files. It writes the
// record even if it returns an error about rotation.
func (f *File) Write(record []byte) (int, error) {
	var rotating error
	if f.due(len(record)) {
		if rotating = f.rotate(); rotating != nil {
			f.retryAt, rotating = f.now().Add(rotationRetry), fmt.Errorf("rotating: %w", rotating)
		}
	}
	n, err := f.out.Write(record)
	f.size += int64(n)
	return n, errors.Join(rotating, err)
}

func (f *File) due(more int) bool {
	now := f.now()
	full := f.limits.Bytes > 0 && f.size+int64(more) > f.limits.Bytes
	old := f.limits.Age > 0 && now.Sub(f.begun) >= f.limits.Age
	return (full || old) && f.regular && f.size > 0 && !now.Before(f.retryAt)
}

// archiveName returns the text before and after the number in the name of a rotated file.
func (f *File) archiveName() (prefix, suffix string) {
	extension := filepath.Ext(f.path)
	return strings.TrimSuffix(filepath.Base(f.path), extension) + "-", cmp.Or(extension, ".log")
}

func (f *File) archive(number int64) string {
	prefix, suffix := f.archiveName()
	return filepath.Join(filepath.Dir(f.path), prefix+strconv.FormatInt(number, 10)+suffix)
}

// archives returns the numbers of the rotated files, oldest first. They are times in
// nanoseconds, so a name such as nomad-2.log belongs to someone else's file.
func (f *File) archives() (numbers []int64, err error) {
	const leastNumber = 1e18
	entries, err := os.ReadDir(filepath.Dir(f.path))
	prefix, suffix := f.archiveName()
	for _, entry := range entries {
		number, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(entry.Name(), prefix), suffix), 10, 64)
		if number >= leastNumber && entry.Name() == filepath.Base(f.archive(number)) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (f *File) rotate() error {
	numbers, err := f.archives()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The clock may have been set back.
	next := f.now().UnixNano()
	if len(numbers) > 0 {
		next = max(next, numbers[len(numbers)-1]+1)
	}
	if err := os.Rename(f.path, f.archive(next)); err == nil {
		numbers = append(numbers, next)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = f.Reopen()
	for ; err == nil && f.limits.MaxFiles > 0 && len(numbers) > f.limits.MaxFiles; numbers = numbers[1:] {
		err = os.Remove(f.archive(numbers[0]))
	}
	return err
}

// Close ends the log.
func (f *File) Close() error { return f.out.Close() }
