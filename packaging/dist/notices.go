package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesHeader = `Drover contains the Go modules below. Each is unmodified, and keeps its own licence.
"go mod download MODULE@VERSION" fetches the source of any of them.
`

var (
	noticeFile  = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)
	licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying)`)
	// A binary under MPL-2.0 cannot hold code under these. The MPL's own text names the
	// GNU licences, so only their titles count.
	barredLicence = regexp.MustCompile(`(?m)Business Source License|Server Side Public License|^\s*GNU (AFFERO |LESSER )?GENERAL PUBLIC LICENSE`)
)

// notices returns the licence and notice files of each module that has one of these
// packages: those at its top, and those on the way down to a package.
func notices(packages []goPackage, standardLibrary goModule) ([]byte, error) {
	modules := map[string]goModule{standardLibrary.Path: standardLibrary}
	dirs := map[string][]string{}
	for _, pkg := range packages {
		if m := pkg.Module; m != nil && !m.Main {
			modules[m.Path] = *m
			for dir := pkg.Dir; len(dir) > len(m.Dir); dir = filepath.Dir(dir) {
				dirs[m.Path] = append(dirs[m.Path], dir)
			}
		}
	}
	text := bytes.NewBufferString(noticesHeader)
	for _, path := range slices.Sorted(maps.Keys(modules)) {
		if err := writeNotices(text, modules[path], dirs[path]); err != nil {
			return nil, fmt.Errorf("module %s: %w", path, err)
		}
	}
	return text.Bytes(), nil
}

func writeNotices(out *bytes.Buffer, module goModule, below []string) error {
	fmt.Fprintf(out, "\n%s\n%s@%s\n", strings.Repeat("=", 80), module.Path, module.Version)
	licensed := false
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(append(below, module.Dir)))) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			path := filepath.Join(dir, entry.Name())
			text, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			name := filepath.ToSlash(path[len(module.Dir)+1:])
			if barred := barredLicence.Find(text); barred != nil {
				return fmt.Errorf("its %s names the %s", name, bytes.TrimSpace(barred))
			}
			licensed = licensed || dir == module.Dir && licenceFile.MatchString(name)
			fmt.Fprintf(out, "\n--- %s\n\n%s\n", name, bytes.TrimRight(text, "\r\n"))
		}
	}
	if !licensed {
		return fmt.Errorf("there is no licence file in %s", module.Dir)
	}
	return nil
}

// standardLibrary describes Go's own code as a module.
func standardLibrary() (goModule, error) {
	out, err := platform("").goCommand("env", "GOVERSION", "GOROOT")
	version, root, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if _, missing := os.Stat(filepath.Join(root, "LICENSE")); missing != nil {
		// Some distributions move that file. This copy of it stays.
		root = filepath.Join(root, "src/vendor/golang.org/x/net")
	}
	return goModule{Path: "Go", Version: version, Dir: root}, err
}
