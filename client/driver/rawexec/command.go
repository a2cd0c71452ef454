package rawexec

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// findCommand looks where upstream does: in local/, in the task's directory,
// and then on the host, by the agent's PATH rather than the task's.
func findCommand(taskDir, command string) (string, error) {
	candidates := []string{filepath.Join(taskDir, "local", command), filepath.Join(taskDir, command)}
	if filepath.IsAbs(command) {
		candidates = append(candidates, command)
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if executable(info.Mode()) != info.Mode() {
				makeExecutable(filepath.Dir(taskDir), path)
			}
			return path, nil
		}
	}
	if !strings.Contains(command, "/") {
		if path, err := exec.LookPath(command); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("binary %q could not be found", command)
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

// environment returns env as NAME=value, without the denied names.
func environment(env map[string]string, denied ...[]string) ([]string, error) {
	isDenied, err := matcher(slices.Concat(denied...))
	if err != nil {
		return nil, fmt.Errorf("denied_envvars: %w", err)
	}
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if isDenied(name) {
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

// matcher tests names against patterns in which only * is special.
func matcher(patterns []string) (func(string) bool, error) {
	if len(patterns) == 0 {
		return func(string) bool { return false }, nil
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	expression, err := regexp.Compile("^(?s:" + strings.Join(quoted, "|") + ")$")
	if err != nil {
		return nil, err
	}
	return expression.MatchString, nil
}
