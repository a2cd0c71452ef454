package main

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// manualDir holds the manual in an archive. Below /usr, it is where the packages put it.
const manualDir = "share/doc/drover"

// manualFiles names, one a line, the files and folders of the manual, with those that its pages link to.
//
//go:embed manual.txt
var manualFiles string

// manual returns the pages and the examples. They keep their paths, so that the links between them work. docs/links_test.go
// sees that none leads to a file that is left out.
func manual(repository fs.FS) (members []member, err error) {
	for _, top := range strings.Fields(manualFiles) {
		err := fs.WalkDir(repository, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path.Ext(name) == ".go" {
				return err
			}
			content, err := fs.ReadFile(repository, name)
			members = append(members, member{path.Join(manualDir, name), 0o644, content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

// stageManual writes it below r.work for nfpm, which takes modes and times from the files.
func (r *release) stageManual() error {
	for _, m := range r.manual {
		name := filepath.Join(r.work, m.name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, m.content, m.mode); err != nil {
			return err
		}
	}
	return filepath.WalkDir(filepath.Join(r.work, manualDir), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644) // whatever the umask
		if entry.IsDir() {
			mode = 0o755
		}
		return errors.Join(os.Chmod(name, mode), os.Chtimes(name, r.modified, r.modified))
	})
}
