// Package allocfs shows users the files of an allocation, and nothing else:
// no path, link or mount leads out of it, or into a task's secrets.
package allocfs

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/model"
)

const (
	maxEntries = 100_000
	// sniffBytes is all that http.DetectContentType looks at.
	sniffBytes = 512
	binaryType = "application/octet-stream"
)

func describe(name string, info fs.FileInfo) *api.AllocFileInfo {
	return &api.AllocFileInfo{Name: name, IsDir: info.IsDir(), Size: info.Size(), FileMode: info.Mode().String(), ModTime: info.ModTime()}
}

// List describes a directory's entries in order of name, without following links.
func List(dir allocdir.Dir, name string) ([]*api.AllocFileInfo, error) {
	found, err := resolve(dir, name)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	if !found.info.IsDir() {
		return nil, model.Invalid.Errorf("file %q is not a directory", name)
	}
	opened, err := found.open(name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	entries := []*api.AllocFileInfo{}
	for len(entries) <= maxEntries {
		batch, err := opened.Readdir(1024)
		for _, info := range batch {
			entries = append(entries, describe(info.Name(), info))
		}
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b *api.AllocFileInfo) int { return strings.Compare(a.Name, b.Name) })
			return entries, nil
		} else if err != nil {
			return nil, failure(name, err)
		}
	}
	return nil, model.Invalid.Errorf("directory %q has more than %d entries, which is too many to list", name, maxEntries)
}

// Stat describes a file, or what a link leads to.
func Stat(dir allocdir.Dir, name string) (*api.AllocFileInfo, error) {
	found, err := resolve(dir, name)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	described := describe(path.Base(dir.Path(name)), found.info)
	described.ContentType = found.contentType(name)
	return described, nil
}

func (e entry) contentType(name string) string {
	if !e.info.Mode().IsRegular() {
		return binaryType
	}
	if path.Ext(name) == ".json" {
		return "application/json"
	}
	file, err := e.open(name)
	if err != nil {
		return binaryType
	}
	defer file.Close()
	start := make([]byte, sniffBytes)
	if n, _ := file.Read(start); n > 0 {
		return http.DetectContentType(start[:n])
	}
	return binaryType
}

// Open opens a plain file for reading.
func Open(dir allocdir.Dir, name string) (*os.File, fs.FileInfo, error) {
	found, err := resolve(dir, name)
	if err != nil {
		return nil, nil, err
	}
	defer found.Close()
	switch {
	case found.info.IsDir():
		return nil, nil, model.Invalid.Errorf("file %q is a directory", name)
	case !found.info.Mode().IsRegular():
		return nil, nil, model.Invalid.Errorf("file %q is a pipe, socket or device, which cannot be read", name)
	}
	file, err := found.open(name)
	return file, found.info, err
}

// failure names the path that the user gave, in place of the host's.
func failure(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: "open", Path: name, Err: err}
}
