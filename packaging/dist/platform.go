package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const mainPackage = "./command/nomad"

// A platform is "OS/ARCH", as Go names them.
type platform string

var allPlatforms = []platform{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func parsePlatforms(names []string) ([]platform, error) {
	if len(names) == 0 {
		return allPlatforms, nil
	}
	var chosen []platform
	for _, name := range names {
		if p := platform(name); !slices.Contains(allPlatforms, p) {
			return nil, fmt.Errorf("%q is not one of the platforms %v", name, allPlatforms)
		} else if !slices.Contains(chosen, p) {
			chosen = append(chosen, p)
		}
	}
	return chosen, nil
}

func (p platform) os() string   { return string(p[:strings.IndexByte(string(p), '/')]) }
func (p platform) arch() string { return string(p[len(p.os())+1:]) }

// goCommand runs the go tool for this platform, or for the host if p is empty.
func (p platform) goCommand(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if p != "" {
		cmd.Env = append(cmd.Env, "GOOS="+p.os(), "GOARCH="+p.arch())
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}

// goPackage is what "go list" says of a package.
type goPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	// Module is nil in the standard library.
	Module *goModule
}

type goModule struct {
	Path, Version, Dir string
	Main               bool
}

// packages lists all that a program is made of, each after those that it imports.
func (p platform) packages(program string) (all []goPackage, err error) {
	out, err := p.goCommand("list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,Module", program)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		all = append(all, goPackage{})
		err = decoder.Decode(&all[len(all)-1])
	}
	return all, err
}
