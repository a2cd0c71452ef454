package stored

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

// pack keeps the directories, files and links below some names in dir, without owners or times.
func pack(t *testing.T, dir string, names ...string) []byte {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	archive, root := tar.NewWriter(packer), os.DirFS(dir)
	for _, name := range names {
		must.NoError(t, fs.WalkDir(root, name, func(path string, entry fs.DirEntry, err error) error {
			must.NoError(t, err)
			info, err := entry.Info()
			must.NoError(t, err)
			header := &tar.Header{Name: path, Mode: int64(info.Mode().Perm())}
			var content []byte
			switch entry.Type() {
			case fs.ModeDir:
				header.Typeflag = tar.TypeDir
			case fs.ModeSymlink:
				header.Typeflag = tar.TypeSymlink
				header.Linkname, err = fs.ReadLink(root, path)
			case 0:
				content, err = fs.ReadFile(root, path)
				header.Size = int64(len(content))
			default:
				return nil // as a backup program leaves out sockets and FIFOs
			}
			must.NoError(t, errors.Join(err, archive.WriteHeader(header)))
			_, err = archive.Write(content)
			return err
		}))
	}
	must.NoError(t, errors.Join(archive.Close(), packer.Close()))
	return packed.Bytes()
}

func unpack(t *testing.T, file, dir string) {
	archive := tar.NewReader(bytes.NewReader(gunzip(t, file)))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must.NoError(t, err)
		path, mode := filepath.Join(dir, header.Name), fs.FileMode(header.Mode)
		switch header.Typeflag {
		case tar.TypeDir:
			must.NoError(t, errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode)))
		case tar.TypeSymlink:
			must.NoError(t, os.Symlink(header.Linkname, path))
		default:
			content, err := io.ReadAll(archive)
			must.NoError(t, errors.Join(err, os.WriteFile(path, content, mode)))
		}
	}
}

func gunzip(t *testing.T, file string) []byte {
	packed, err := os.ReadFile(file)
	must.NoError(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must.NoError(t, err)
	content, err := io.ReadAll(unpacker)
	must.NoError(t, err)
	return content
}
