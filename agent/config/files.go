package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover/drover/internal/hcltree"
)

const (
	maxFileSize    = 1 << 20
	maxFolderFiles = 1000
)

// filesAt returns path itself, or the configuration files directly inside it,
// sorted by name.
func filesAt(path string) ([]string, error) {
	if path == "" {
		return nil, errors.New("the path of a configuration file is empty")
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{filepath.Clean(path)}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && isConfigName(entry.Name()) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) > maxFolderFiles {
		return nil, fmt.Errorf("%s: the folder holds more than %d configuration files", path, maxFolderFiles)
	}
	return files, nil
}

func isConfigName(name string) bool {
	suffix := filepath.Ext(name)
	isEditorLock := strings.HasPrefix(name, ".#")
	return (suffix == ".hcl" || suffix == ".json") && !isEditorLock
}

func parseFile(path string) (hcltree.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return hcltree.Node{}, err
	}
	defer file.Close()
	src, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return hcltree.Node{}, err
	}
	if len(src) > maxFileSize {
		return hcltree.Node{}, fmt.Errorf("%s: the file is larger than %d MiB", path, maxFileSize>>20)
	}
	return hcltree.ParseFile(path, src)
}
