package java

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const versionAttribute = "driver.java.version"

// versions remembers what java says of itself, as asking starts a JVM.
type versions struct {
	mu     sync.Mutex
	looked bool
	// known is about the file that binary describes.
	known  map[string]string
	binary os.FileInfo
}

// of starts no JVM the first time, which is while the agent starts.
func (v *versions) of(ctx context.Context, java string) (map[string]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.looked {
		v.looked = true
		return fromReleaseFile(java), nil
	}
	binary, err := os.Stat(java)
	if err != nil {
		return nil, err
	}
	if v.known == nil || !os.SameFile(binary, v.binary) || !binary.ModTime().Equal(v.binary.ModTime()) {
		// The whole agent would wait for a program that is slow to open, so that is tried first.
		if file, err := os.OpenFile(java, os.O_RDONLY|syscall.O_NONBLOCK, 0); errors.Is(err, syscall.EWOULDBLOCK) {
			return fromReleaseFile(java), nil
		} else if err == nil {
			defer file.Close()
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, java, "-version")
		cmd.WaitDelay = time.Second
		output, err := cmd.CombinedOutput()
		if err != nil && ctx.Err() != nil {
			// A busy host is no reason to refuse tasks.
			return fromReleaseFile(java), nil
		} else if err != nil {
			return nil, fmt.Errorf("%s -version: %w", java, err)
		}
		v.known, v.binary = parseVersion(string(output)), binary
	}
	return v.known, nil
}

// fromReleaseFile also looks one level up, as Java 8 keeps its binary in jre/bin.
func fromReleaseFile(java string) map[string]string {
	for _, relative := range []string{"../../release", "../../../release"} {
		release, _ := os.ReadFile(filepath.Join(java, relative))
		for line := range strings.Lines(string(release)) {
			if version, ok := strings.CutPrefix(strings.TrimSpace(line), "JAVA_VERSION="); ok {
				return map[string]string{versionAttribute: strings.Trim(version, `"`)}
			}
		}
	}
	return nil
}

// parseVersion skips the notices about options that may come first.
func parseVersion(output string) map[string]string {
	attributes := map[string]string{}
	lines := strings.Split(output, "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, ` version "`) })
	if first < 0 {
		return attributes
	}
	attributes[versionAttribute] = strings.Split(lines[first], `"`)[1]
	if len(lines) > first+2 {
		attributes["driver.java.runtime"] = strings.TrimSpace(lines[first+1])
		attributes["driver.java.vm"] = strings.TrimSpace(lines[first+2])
	}
	return attributes
}
