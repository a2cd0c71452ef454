package patch

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	header = `Symptom: It returns early.
Cause: It does not
  wait.
Upstream report: 1
Tests: TestOne,
	TestTwo
Releases: 1.11.3

`
	diff = "diff --git a/a.go b/a.go\n"
)

var knownCases = []string{"TestOne", "TestTwo", "TestGuardThree"}

func TestRepositoryPatches(t *testing.T) {
	repo, err := harness.RepoRoot()
	must.NoError(t, err)
	patches, err := Load(repo)
	must.NoError(t, err)
	table := read(t, repo, "patches/README.md")
	cases, err := Cases(repo)
	must.NoError(t, err)
	for _, name := range cases {
		must.True(t, strings.Contains(table, "`"+name+"`"), must.Sprintf("patches/README.md lacks %s", name))
	}

	harness.RequireProgram(t, "git")
	for _, p := range patches {
		must.StrContains(t, table, p.Name)
		_, err := p.Reverse(repo, t.TempDir())
		must.NoError(t, err)
	}
}

func TestParseReadsFilesAsSaved(t *testing.T) {
	clean := header + diff
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		p, err := parse("0001-wait.patch", text, knownCases)
		must.NoError(t, err)
		must.Eq(t, []string{"TestOne", "TestTwo"}, p.Tests)
		must.Eq(t, diff, p.diff)
	}
}

func TestParseRefusals(t *testing.T) {
	for want, text := range map[string]string{
		"no diff":            header,
		"lacks Symptom":      diff,
		"lacks Releases":     strings.Replace(header, "1.11.3", "", 1) + diff,
		"Cause twice":        header + "Cause: again\n" + diff,
		`"Author: me"`:       header + "Author: me\n" + diff,
		"names TestFour":     strings.Replace(header, "TestTwo", "TestFour", 1) + diff,
		"names TestGuardThr": strings.Replace(header, "TestTwo", "TestGuardThree", 1) + diff,
	} {
		_, err := parse("0001-wait.patch", text, knownCases)
		must.ErrorContains(t, err, want)
	}
	_, err := parse("wait.patch", header+diff, knownCases)
	must.ErrorContains(t, err, "must look like")
}

// TestRefreshThenReverse follows a patch from its making through a refactor.
func TestRefreshThenReverse(t *testing.T) {
	harness.RequireProgram(t, "git")
	const name = "patches/0001-wait.patch"
	script, err := filepath.Abs("../../scripts/refresh-patch")
	must.NoError(t, err)
	repo := t.TempDir()
	run := func(line string) (string, error) {
		cmd := exec.Command("sh", "-ec", line, script)
		cmd.Dir, cmd.Env = repo, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + repo}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	mustRun := func(line string) {
		out, err := run(line)
		must.NoError(t, err, must.Sprint(out))
	}
	reverse := func() (map[string]string, error) {
		p, err := parse(filepath.Base(name), read(t, repo, name), knownCases)
		must.NoError(t, err)
		overlay, err := p.Reverse(repo, t.TempDir())
		if err != nil {
			return nil, err
		}
		var decoded struct{ Replace map[string]string }
		must.NoError(t, json.Unmarshal([]byte(read(t, overlay)), &decoded))
		return decoded.Replace, nil
	}

	mustRun(`git init -q; mkdir patches; printf '%s\n' a b wait c d >stop.go; echo hold >hold.go
		git add .; git -c user.name=t -c user.email=t@localhost commit -qm fixed`)
	must.NoError(t, os.WriteFile(filepath.Join(repo, name), []byte(header), 0o644))
	mustRun(`printf '%s\n' a b return c d >stop.go; rm hold.go; "$0" --from-edits ` + name + `; git checkout -q .`)

	mustRun(`printf '%s\n' renamed b wait c d >stop.go`)
	_, err = reverse()
	must.ErrorContains(t, err, "refresh-patch")

	mustRun(`"$0" ` + name)
	replace, err := reverse()
	must.NoError(t, err)
	must.StrHasPrefix(t, header+diffStart, read(t, repo, name))
	must.Eq(t, "renamed\nb\nreturn\nc\nd\n", read(t, replace[filepath.Join(repo, "stop.go")]))
	must.MapContainsKey(t, replace, filepath.Join(repo, "hold.go"))
	must.Eq(t, "", replace[filepath.Join(repo, "hold.go")])
	must.Eq(t, "renamed\nb\nwait\nc\nd\n", read(t, repo, "stop.go"))

	before := read(t, repo, name)
	out, err := run(`printf '%s\n' renamed b await c d >stop.go; "$0" ` + name)
	must.Error(t, err)
	must.StrContains(t, out, "--from-edits")
	must.Eq(t, before, read(t, repo, name))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must.NoError(t, err)
	return string(content)
}
