package logfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Tail is the end of a series of log files.
type Tail struct {
	Text []byte
	// Whole says that Text begins with the first byte of the first file that the series had.
	Whole bool
	// End is where Text ends, and Written the time of the last write. Both are zero if there is no file.
	End     Position
	Written time.Time
}

// Tail reads up to limit bytes. It changes no file, so another process may be writing them.
func (w *Writer) Tail(limit int64) (tail Tail, _ error) {
	dir, err := os.OpenFile(w.Dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return tail, nil
	} else if err != nil {
		return tail, err
	}
	defer dir.Close()
	existing, err := w.indexes(dir)
	if err != nil || len(existing) == 0 {
		return tail, err
	}
	newest := slices.Max(existing)
	for index := newest; index >= 0; index-- {
		text, info, err := readEnd(dir, w.fileName(index), limit-int64(len(tail.Text)))
		if err != nil || info == nil {
			return tail, err
		}
		if index == newest {
			tail.End, tail.Written = Position{index, info.Size()}, info.ModTime()
		}
		if tail.Text = append(text, tail.Text...); int64(len(text)) < info.Size() {
			return tail, nil
		}
	}
	tail.Whole = true
	return tail, nil
}

// readEnd gives no info for a file that is missing, or is not a plain one.
func readEnd(dir *os.File, name string, limit int64) ([]byte, os.FileInfo, error) {
	var stat unix.Stat_t
	if unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, nil, nil
	}
	fd, err := unix.Openat(int(dir.Fd()), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	size := min(info.Size(), limit)
	text, err := io.ReadAll(io.NewSectionReader(file, info.Size()-size, size))
	return text, info, err
}
