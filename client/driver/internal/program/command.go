package program

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover/drover/internal/glob"
)

// FindInTask looks for a command in local/ and in the task's directory, and
// returns its path relative to the latter.
func FindInTask(taskDir, command string) (relative string, found bool) {
	for _, relative := range []string{filepath.Join("local", command), command} {
		if Runnable(taskDir, filepath.Join(taskDir, relative)) {
			return relative, true
		}
	}
	return "", false
}

// Runnable reports whether path is a file, and lets it be run if it is the allocation's.
func Runnable(taskDir, path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if executable(info.Mode()) != info.Mode() {
		makeExecutable(filepath.Dir(taskDir), path)
	}
	return true
}

// executable lets those run a file who may read it.
func executable(mode fs.FileMode) fs.FileMode { return mode | mode&0o444>>2 }

// makeExecutable serves templates and artifacts, which arrive without the bit.
// It changes nothing outside the allocation, whatever links a task left there.
// If it fails and that matters, the exec says so.
func makeExecutable(allocDir, path string) {
	inside, err := filepath.Rel(allocDir, path)
	if err != nil {
		return
	}
	root, err := os.OpenRoot(allocDir)
	if err != nil {
		return
	}
	defer root.Close()
	file, err := root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		_ = file.Chmod(executable(info.Mode()))
	}
}

// Environment returns env as NAME=value, without the denied names.
func Environment(env map[string]string, denied ...[]string) ([]string, error) {
	patterns := slices.Concat(denied...)
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if glob.MatchAny(patterns, name) {
			continue
		}
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("%q cannot be the name of an environment variable", name)
		}
		if strings.ContainsRune(env[name], 0) {
			return nil, fmt.Errorf("environment variable %q contains a NUL byte", name)
		}
		list = append(list, name+"="+env[name])
	}
	return list, nil
}
