// Package patch reads the files in patches/, each one fix as a diff under a
// header, and takes a fix out of a build without touching the tree.
package patch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover/drover/internal/textfile"
)

const diffStart = "diff --git "

// headerFields must each appear once, and nothing else may.
var headerFields = []string{"Symptom", "Cause", "Upstream report", "Tests", "Releases"}

var fileName = regexp.MustCompile(`^\d{4}-[a-z0-9-]+\.patch$`)

// Patch is one fix. Its diff leads from the faulty code to the fixed code.
type Patch struct {
	Name  string   // the file's name
	Tests []string // the cases that must reproduce without the fix
	diff  string
}

// Number is the four digits that start the patch's name.
func (p Patch) Number() string { return p.Name[:4] }

// Load reads every patch of the repository, and checks that it names only fault cases.
func Load(repo string) ([]Patch, error) {
	cases, err := Cases(repo)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(repo, "patches")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var patches []Patch
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".patch" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		p, err := parse(entry.Name(), string(text), cases)
		if err != nil {
			return nil, fmt.Errorf("patches/%s: %w", entry.Name(), err)
		}
		patches = append(patches, p)
	}
	return patches, nil
}

func parse(name, text string, cases []string) (Patch, error) {
	if !fileName.MatchString(name) {
		return Patch{}, fmt.Errorf("the name must look like 0001-what-it-fixes.patch")
	}
	normal, err := textfile.Normalize([]byte(text))
	if err != nil {
		return Patch{}, err
	}
	header, diff, found := strings.Cut("\n"+string(normal), "\n"+diffStart)
	if !found {
		return Patch{}, fmt.Errorf("no diff follows the header")
	}
	fields, err := parseHeader(header)
	if err != nil {
		return Patch{}, err
	}
	p := Patch{
		Name:  name,
		Tests: strings.Fields(strings.ReplaceAll(fields["Tests"], ",", " ")),
		diff:  diffStart + strings.TrimRight(diff, "\n") + "\n",
	}
	for _, test := range p.Tests {
		if !slices.Contains(cases, test) || IsGuard(test) {
			return Patch{}, fmt.Errorf("the header names %s, which is not a fault case in regression/", test)
		}
	}
	return p, nil
}

// parseHeader reads "Field: value" lines. An indented line continues the one before.
func parseHeader(header string) (map[string]string, error) {
	fields := map[string]string{}
	current := ""
	for line := range strings.Lines(header) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		if current != "" && (line[0] == ' ' || line[0] == '\t') {
			fields[current] += line
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		if !slices.Contains(headerFields, name) {
			return nil, fmt.Errorf("header line %q starts with none of %s", strings.TrimSpace(line), strings.Join(headerFields, ", "))
		}
		if _, repeated := fields[name]; repeated {
			return nil, fmt.Errorf("the header has %s twice", name)
		}
		current, fields[name] = name, value
	}
	for _, name := range headerFields {
		if strings.Trim(fields[name], ", \t\n") == "" {
			return nil, fmt.Errorf("the header lacks %s", name)
		}
	}
	return fields, nil
}

// Reverse writes the faulty version of each patched file below the empty
// directory scratch, and returns a file for go build -overlay.
func (p Patch) Reverse(repo, scratch string) (overlay string, err error) {
	tree := filepath.Join(scratch, "tree")
	if err := os.Mkdir(tree, 0o755); err != nil {
		return "", err
	}
	stats, err := p.gitApply(tree, "--numstat", "-z")
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for stat := range strings.SplitSeq(strings.TrimSuffix(stats, "\x00"), "\x00") {
		path := stat[strings.LastIndexByte(stat, '\t')+1:]
		if !filepath.IsLocal(path) {
			return "", fmt.Errorf("patches/%s: %q lies outside the repository", p.Name, path)
		}
		fixed, faulty := filepath.Join(repo, path), filepath.Join(tree, path)
		if err := copyIfPresent(fixed, faulty); err != nil {
			return "", err
		}
		replace[fixed] = faulty
	}
	if _, err := p.gitApply(tree, "--reverse"); err != nil {
		return "", err
	}
	for fixed, faulty := range replace {
		if _, err := os.Stat(faulty); os.IsNotExist(err) {
			replace[fixed] = "" // the fix added this file
		}
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	overlay = filepath.Join(scratch, "overlay.json")
	return overlay, os.WriteFile(overlay, encoded, 0o644)
}

func (p Patch) gitApply(dir string, flags ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("git", append([]string{"apply", "--whitespace=nowarn"}, flags...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(p.diff), &stderr
	// Below another repository's top, git apply would skip every path and succeed.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("patches/%s does not reverse; try scripts/refresh-patch: %w\n%s", p.Name, err, &stderr)
	}
	return string(out), nil
}

func copyIfPresent(from, to string) error {
	content, err := os.ReadFile(from)
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o644)
}
