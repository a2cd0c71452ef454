package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// unpackedMark is a file in the staging directory that says that the result came from an archive.
const unpackedMark = "unpacked"

// maxLinkBytes is the longest target that the kernel takes.
const maxLinkBytes = 4096

// member is one entry of an archive.
type member struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	// link is the target of a symbolic link, or with hard set the name of an earlier member.
	link    string
	hard    bool
	size    int64
	content io.Reader
}

// A format calls each for the members of an archive, in order.
type format func(archive *os.File, each func(member) error) error

// formats lists the archives by their endings. go-getter's own code turns links into plain files.
func formats() map[string]format {
	plain := tarIn(func(r io.Reader) (io.Reader, error) { return r, nil })
	gz := tarIn(func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) })
	bz2 := tarIn(func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil })
	lzma := tarIn(func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) })
	zst := tarIn(func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r) })
	return map[string]format{
		"zip": readZip, "tar": plain, "tar.gz": gz, "tgz": gz, "tar.bz2": bz2, "tbz2": bz2,
		"tar.xz": lzma, "txz": lzma, "tar.zst": zst, "tzst": zst,
	}
}

func tarIn(decompress func(io.Reader) (io.Reader, error)) format {
	return func(archive *os.File, each func(member) error) error {
		stream, err := decompress(bufio.NewReader(archive))
		if err != nil {
			return err
		}
		for in := tar.NewReader(stream); ; {
			header, err := in.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			} else if header.Typeflag == tar.TypeXGlobalHeader {
				continue
			}
			if err := each(member{
				name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime,
				link: header.Linkname, hard: header.Typeflag == tar.TypeLink, size: header.Size, content: in,
			}); err != nil {
				return err
			}
		}
	}
}

func readZip(archive *os.File, each func(member) error) error {
	in, err := zip.OpenReader(archive.Name())
	if err != nil {
		return err
	}
	defer in.Close()
	for _, file := range in.File {
		content, err := file.Open()
		if err != nil {
			return err
		}
		m := member{name: file.Name, mode: file.Mode(), modified: file.Modified, size: file.FileInfo().Size(), content: content}
		// Unix modes are in the upper half of the attributes. Go makes one up for an entry that has none.
		if m.mode.IsDir() && file.ExternalAttrs>>16 == 0 {
			m.mode = fs.ModeDir | 0o755
		}
		if m.mode&fs.ModeSymlink != 0 {
			var link []byte
			link, err = io.ReadAll(io.LimitReader(content, maxLinkBytes+1))
			m.link = string(link)
		}
		if err == nil {
			err = each(m)
		}
		if err = errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// unpacker is a go-getter Decompressor that makes links. It writes through none that
// leads out. Where they lead is judged later, once the wanted part has been picked.
type unpacker struct {
	*request
	read format
}

func (u unpacker) Decompress(destination, source string, asDir bool, _ os.FileMode) error {
	dir := destination
	if !asDir {
		dir = filepath.Dir(destination)
	}
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(u.Stage, unpackedMark), nil, 0o600)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, err := os.Open(source)
	if err != nil {
		return err
	}
	defer archive.Close()

	members, bytesLeft := 0, u.UnpackedBytes
	err = u.read(archive, func(m member) error {
		members++
		switch {
		case u.UnpackedFiles > 0 && members > u.UnpackedFiles:
			return fmt.Errorf("the archive has too many files: the limit is %d (client.artifact.decompression_file_count_limit)", u.UnpackedFiles)
		case u.UnpackedBytes > 0 && (m.size < 0 || m.size > bytesLeft):
			return tooLarge("the unpacked archive", u.UnpackedBytes, "decompression_size_limit")
		case !asDir && (members > 1 || !m.mode.IsRegular() || m.hard):
			return errors.New(`with mode = "file" an archive must hold one plain file and nothing else`)
		case !asDir:
			m.name = filepath.Base(destination)
		}
		bytesLeft -= m.size
		return m.create(root)
	})
	if err == nil && members == 0 {
		return errors.New("the archive is empty")
	}
	return err
}

func climbs(name string) bool { return slices.Contains(strings.Split(name, "/"), "..") }

func (m member) create(root *os.Root) error {
	if climbs(m.name) {
		return fmt.Errorf("entry contains '..': %s", m.name)
	}
	name := path.Join(".", m.name)
	if m.mode.IsDir() {
		if err := root.MkdirAll(name, 0o755); err != nil {
			return err
		}
		return root.Chmod(name, dirMode(m.mode))
	}
	// tar writes a file that it was given twice as a link to itself.
	if m.hard && path.Join(".", m.link) == name {
		return nil
	}
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), removeExisting(root, name)); err != nil {
		return err
	}
	switch {
	case m.hard:
		if climbs(m.link) || root.Link(path.Join(".", m.link), name) != nil {
			return fmt.Errorf("its hard link %q leads to %q, which is not a file of the archive", name, m.link)
		}
		return nil
	case m.mode&fs.ModeSymlink != 0:
		return root.Symlink(m.link, name)
	case !m.mode.IsRegular():
		return fmt.Errorf("%q is a device, a pipe or a socket, which an artifact cannot hold", name)
	}
	if m.modified.Unix() <= 0 {
		m.modified = time.Now()
	}
	return createFile(root, name, m.content, m.mode.Perm(), m.modified)
}
