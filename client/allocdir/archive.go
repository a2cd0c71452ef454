package allocdir

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// endMarker is an archive's last entry. A tar stream that is cut between two
// entries looks whole without it.
const endMarker = ".complete"

// keptPaths are what a sticky or migrating disk consists of.
func keptPaths(tasks []string) []string {
	paths := []string{Data}
	for _, task := range tasks {
		paths = append(paths, filepath.Join(task, Local))
	}
	return paths
}

// Export writes alloc/data and each task's local/ as a tar stream. Links are
// kept as links; sockets, FIFOs, devices and mounts are left out.
func (d Dir) Export(out io.Writer, tasks []string) error {
	archive := tar.NewWriter(out)
	return d.within(func(root *os.Root) error {
		for _, top := range keptPaths(tasks) {
			if !isDir(root, filepath.Dir(top)) || !isDir(root, top) {
				continue
			}
			err := fs.WalkDir(root.FS(), filepath.ToSlash(top), func(name string, entry fs.DirEntry, err error) error {
				if err == nil {
					err = exportEntry(archive, root, name)
				}
				if !errors.Is(err, errMounted) {
					return err
				} else if entry.IsDir() {
					return fs.SkipDir
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return errors.Join(archive.WriteHeader(&tar.Header{Name: endMarker}), archive.Close())
	})
}

func exportEntry(archive *tar.Writer, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	var (
		target string
		file   *os.File
	)
	switch info.Mode().Type() {
	case 0, fs.ModeDir:
		if file, err = openUnmounted(root, name, ReadFlags); err != nil {
			return err
		}
		defer file.Close()
	case fs.ModeSymlink:
		if target, err = root.Readlink(name); err != nil {
			return err
		}
	default:
		return nil
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	_, err = io.CopyN(archive, file, header.Size)
	return err
}

// Import replaces the directory with what Export wrote.
func (d Dir) Import(in io.Reader) error {
	if err := errors.Join(d.Remove(), os.Mkdir(string(d), 0o700)); err != nil {
		return err
	}
	archive := tar.NewReader(in)
	return d.within(func(root *os.Root) error {
		// A read-only directory gets its mode only once it has been filled.
		var dirs []*tar.Header
		for {
			header, err := archive.Next()
			switch {
			case err != nil:
				return fmt.Errorf("the archive is incomplete: %w", err)
			case header.Name == endMarker:
				for i := range dirs {
					err = errors.Join(err, restoreAttributes(root, dirs[len(dirs)-1-i]))
				}
				return err
			case header.Typeflag == tar.TypeDir:
				dirs = append(dirs, header)
				err = root.MkdirAll(header.Name, 0o700)
			default:
				err = importEntry(root, header, archive)
			}
			if err != nil {
				return err
			}
		}
	})
}

func importEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeSymlink {
		return errors.Join(root.Symlink(header.Linkname, header.Name), restoreOwner(root, header))
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), restoreAttributes(root, header))
}

// restoreAttributes drops the set-ID bits: on this node they would be a way to another user.
func restoreAttributes(root *os.Root, header *tar.Header) error {
	return errors.Join(
		restoreOwner(root, header),
		root.Chtimes(header.Name, header.ModTime, header.ModTime),
		root.Chmod(header.Name, header.FileInfo().Mode()&(fs.ModePerm|fs.ModeSticky)),
	)
}

func restoreOwner(root *os.Root, header *tar.Header) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return root.Lchown(header.Name, header.Uid, header.Gid)
}
