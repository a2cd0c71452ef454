package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrSettings marks a Writer whose fields can never work.
var ErrSettings = errors.New("bad log settings")

// longestWholeLine is the length up to which a line is never split over files.
const longestWholeLine = 32 << 10

// Writer appends to Dir/Name.N. It carries on with the highest N that exists,
// and removes files that are more than MaxFiles behind.
type Writer struct {
	Dir      string
	Name     string
	MaxFiles int
	MaxBytes int64

	file *os.File
	// opened tells the file from another of its name.
	opened  os.FileInfo
	index   int64
	size    int64
	midLine bool
	// busySince is when the Open or Write under way began, and otherwise nil.
	busySince atomic.Pointer[time.Time]
}

// Open makes sure that the current file exists, and makes it and Dir again if they
// have been deleted or moved away. Write does so too.
func (w *Writer) Open() error {
	defer w.markBusy()()
	return w.open()
}

func (w *Writer) open() error {
	switch {
	case w.MaxFiles < 1 || w.MaxBytes < 1:
		return fmt.Errorf("%w: %d files of %d bytes hold nothing", ErrSettings, w.MaxFiles, w.MaxBytes)
	case strings.ContainsAny(w.Name, "/\x00"):
		return fmt.Errorf("%w: %q is not a file name", ErrSettings, w.Name)
	case w.file != nil:
		if now, err := os.Lstat(w.file.Name()); err == nil && os.SameFile(now, w.opened) {
			// Someone may have emptied it.
			w.size = now.Size()
			return nil
		}
	}
	return w.advance(true)
}

// Write can be called again after an error.
func (w *Writer) Write(p []byte) (written int, err error) {
	defer w.markBusy()()
	err = w.open()
	for err == nil && written < len(p) {
		part := w.fitting(p[written:])
		if len(part) == 0 {
			err = w.advance(false)
			continue
		}
		var n int
		n, err = w.file.Write(part)
		written += n
		w.size += int64(n)
		w.midLine = part[len(part)-1] != '\n'
	}
	return written, err
}

// Close closes the current file.
func (w *Writer) Close() error {
	if w.file == nil {
		return nil
	}
	file := w.file
	w.file = nil
	return file.Close()
}

// fitting returns the start of p that belongs in the current file.
func (w *Writer) fitting(p []byte) []byte {
	room, margin := max(w.MaxBytes-w.size, 0), min(longestWholeLine, w.MaxBytes/2)
	if int64(len(p)) <= room-margin {
		return p
	}
	p = p[:min(int64(len(p)), room)]
	if end := bytes.LastIndexByte(p, '\n'); end >= 0 {
		return p[:end+1]
	}
	if !w.midLine && room <= margin {
		return nil
	}
	return p
}

// advance moves to a new file, or with resume to the newest one if it is fit
// for use. It follows no link, at the directory or in it.
func (w *Writer) advance(resume bool) error {
	dir, err := w.openDir()
	if err != nil {
		return err
	}
	defer dir.Close()
	existing, err := w.indexes(dir)
	if err != nil {
		return err
	}

	newest := slices.Max(append(existing, 0))
	if w.file != nil {
		newest = max(newest, w.index)
	}
	// A file that was deleted comes back under its old number. Another writer may be making it too.
	if !resume || w.use(dir, newest, unix.O_CREAT) != nil {
		if err := w.use(dir, newest+1, unix.O_CREAT|unix.O_EXCL); err != nil {
			return err
		}
	}
	for _, index := range existing {
		if index <= w.index-int64(w.MaxFiles) {
			// What cannot go now is tried again at the next rotation.
			_ = unix.Unlinkat(int(dir.Fd()), w.fileName(index), 0)
		}
	}
	return nil
}

// openDir makes a missing Dir with the owner and mode of its parent. It makes
// no more than that, so as not to bring back an allocation that has been removed.
func (w *Writer) openDir() (*os.File, error) {
	const flags = os.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW
	dir, err := os.OpenFile(w.Dir, flags, 0)
	var parent unix.Stat_t
	if !errors.Is(err, fs.ErrNotExist) || unix.Lstat(filepath.Dir(w.Dir), &parent) != nil || parent.Mode&unix.S_IFMT != unix.S_IFDIR {
		return dir, err
	}
	mode := fs.FileMode(parent.Mode).Perm()
	// The writer of another stream may be quicker.
	made := os.Mkdir(w.Dir, mode)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return nil, made
	}
	if dir, err = os.OpenFile(w.Dir, flags, 0); err == nil && made == nil {
		// Logs can be written without either.
		_, _ = dir.Chown(int(parent.Uid), int(parent.Gid)), dir.Chmod(mode)
	}
	return dir, err
}

func (w *Writer) fileName(index int64) string {
	return w.Name + "." + strconv.FormatInt(index, 10)
}

func (w *Writer) indexes(dir *os.File) (found []int64, err error) {
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		// 62 bits leave room to count on.
		index, err := strconv.ParseUint(strings.TrimPrefix(name, w.Name+"."), 10, 62)
		if err == nil && name == w.fileName(int64(index)) {
			found = append(found, int64(index))
		}
	}
	return found, err
}

// use makes a file the current one, unless it is a link, a FIFO or a device.
func (w *Writer) use(dir *os.File, index int64, flags int) error {
	path := filepath.Join(w.Dir, w.fileName(index))
	flags |= unix.O_WRONLY | unix.O_APPEND | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(int(dir.Fd()), w.fileName(index), flags, 0o644)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	opened, err := file.Stat()
	if err != nil || !opened.Mode().IsRegular() || opened.Sys().(*syscall.Stat_t).Nlink != 1 {
		file.Close()
		return fmt.Errorf("%s is not a plain file", path)
	}
	w.Close()
	w.file, w.opened, w.index, w.size = file, opened, index, opened.Size()
	return nil
}
