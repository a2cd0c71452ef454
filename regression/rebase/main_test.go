package main

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func drover() binary { return binary{path: os.Getenv(harness.BinaryEnv), home: os.TempDir()} }

var ownSurface = sync.OnceValues(func() (surface, error) { return drover().learn(context.Background()) })

func currentTree(t *testing.T) *tree {
	t.Helper()
	harness.DependOnSources()
	repo, err := harness.RepoRoot()
	must.NoError(t, err)
	own, err := ownSurface()
	must.NoError(t, err)
	current, err := loadTree(repo, own)
	must.NoError(t, err)
	return current
}

// copiedTree is the current tree in a place where it may be rewritten.
func copiedTree(t *testing.T) *tree {
	t.Helper()
	current := currentTree(t)
	names := []string{surfaceFile, resultsFile, compatibilityPage}
	for _, pattern := range []string{"patches/*", "regression/*_test.go"} {
		found, err := filepath.Glob(filepath.Join(current.repo, pattern))
		must.NoError(t, err)
		for _, path := range found {
			names = append(names, strings.TrimPrefix(path, current.repo+"/"))
		}
	}
	repo := t.TempDir()
	for _, name := range names {
		write(t, repo, name, read(t, current.repo, name))
	}
	current.repo = repo
	return current
}

func read(t *testing.T, repo, name string) string {
	t.Helper()
	text, err := readText(repo, name)
	must.NoError(t, err)
	return text
}

func write(t *testing.T, repo, name, text string) {
	t.Helper()
	path := filepath.Join(repo, name)
	must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestGeneratedTextIsCurrent(t *testing.T) {
	stale, err := currentTree(t).stale()
	must.NoError(t, err)
	for name := range stale {
		t.Errorf("%s is stale. Run: go run ./regression/rebase -parts=docs", name)
	}
}

func TestDroverNamesEachCommandThatItLacks(t *testing.T) {
	current := currentTree(t)
	for name := range current.recorded.commands {
		if _, has := current.own.commands[name]; !has {
			_, err := drover().ask(t.Context(), "", append(strings.Fields(name), "-help")...)
			test.ErrorContains(t, err, "Drover does not have upstream's", test.Sprintf("add %q to command/internal/cli/missing.go", name))
		}
	}
}

func TestStepFrom197To1113(t *testing.T) {
	current := copiedTree(t)
	older, err := load("testdata", "surface-1.9.7.txt", parseSurface)
	must.NoError(t, err)
	newer, page := current.recorded, read(t, current.repo, compatibilityPage)

	var report strings.Builder
	reportSurface(&report, older, newer, current.own)
	added, rest, _ := strings.Cut(report.String(), "Gone since")
	gone, lacking, _ := strings.Cut(rest, "not in Drover")
	for _, name := range []string{"`job start`", "`volume claim`", "`job run`, `run`: `-preserve-resources`", "`TaskGroups.Tasks.Secrets`"} {
		test.StrContains(t, added, name)
	}
	test.StrNotContains(t, added, "volume claim list")
	test.StrNotContains(t, added, "Secrets.Path")
	test.StrContains(t, gone, "`operator raft remove-peer`: `-peer-address`")
	test.StrContains(t, gone, "`ConsulToken`, `VaultToken`")
	test.StrContains(t, lacking, "`quota`")
	test.StrNotContains(t, lacking, "`job start`")

	current.recorded = older
	changed, err := current.save()
	must.NoError(t, err)
	must.Eq(t, []string{compatibilityPage, surfaceFile}, changed)
	olderPage := read(t, current.repo, compatibilityPage)
	for _, line := range []string{"Upstream 1.9.7 has these", "`-consul-token`, `-vault-token`\n", "- Job fields: `ConsulToken`, `VaultToken`\n"} {
		test.StrContains(t, olderPage, line)
	}

	current.recorded = newer
	_, err = current.save()
	must.NoError(t, err)
	must.Eq(t, page, read(t, current.repo, compatibilityPage))
}

func TestPageIsStaleWhenDroverChanges(t *testing.T) {
	current := currentTree(t)
	current.own.commands = maps.Clone(current.own.commands)
	current.own.commands["job stop"] = slices.DeleteFunc(slices.Clone(current.own.commands["job stop"]), func(flag string) bool { return flag == "-purge" })
	stale, err := current.stale()
	must.NoError(t, err)
	must.StrContains(t, stale[compatibilityPage], "`job stop`: `-purge`\n")
}

func TestVerdictsReachTheTableAndThePatch(t *testing.T) {
	const name = "patches/0002-refuse-canaries-that-cannot-mount.patch"
	current := copiedTree(t)
	_, diff, _ := strings.Cut(read(t, current.repo, name), "\n\n")
	write(t, current.repo, fixesPage, read(t, current.repo, fixesPage)+"Written meanwhile.\n")
	for _, c := range current.cases {
		v := reproduced
		if c == "TestCanaryOnSingleNodeVolumeFailsPlan" || c == "TestScaleBeyondVolumeIsRefused" {
			v = fixed
		}
		current.seen.add("99.0.0", c, v)
	}
	_, err := current.save()
	must.NoError(t, err)

	page := read(t, current.repo, fixesPage)
	must.StrContains(t, page, "<br>99.0.0: no | | `TestScaleBeyondVolumeIsRefused` | |\n")
	must.StrHasSuffix(t, "Written meanwhile.\n", page)
	header, newDiff, _ := strings.Cut(read(t, current.repo, name), "\n\n")
	must.StrHasSuffix(t, ", 99.0.0 (all but TestCanaryOnSingleNodeVolumeFailsPlan)", strings.Join(strings.Fields(header), " "))
	must.Eq(t, diff, newDiff)

	again, err := loadTree(current.repo, current.own)
	must.NoError(t, err)
	changed, err := again.save()
	must.NoError(t, err)
	must.SliceEmpty(t, changed)
}

func TestFilesReadAsSaved(t *testing.T) {
	current := copiedTree(t)
	for _, name := range []string{surfaceFile, resultsFile, compatibilityPage, fixesPage} {
		write(t, current.repo, name, "\ufeff"+strings.ReplaceAll(read(t, current.repo, name), "\n", "\r\n"))
	}
	saved, err := loadTree(current.repo, current.own)
	must.NoError(t, err)
	must.Eq(t, current.recorded.String(), saved.recorded.String())
	must.Eq(t, current.seen, saved.seen)
	changed, err := saved.save()
	must.NoError(t, err)
	must.SliceEmpty(t, changed)
}

func TestBrokenFilesAreNamed(t *testing.T) {
	current := copiedTree(t)
	for _, c := range []struct{ name, text, want string }{
		{surfaceFile, "", "it names no release"},
		{surfaceFile, "release 1\n<<<<<<< HEAD\n", "line 2: want a command"},
		{surfaceFile, "release 1\ncommand -json\n", "line 2: want a command"},
		{resultsFile, "TestOne 1.0 perhaps\n", "line 1: want a case"},
		{resultsFile, "\nTestOne latest fixed\n", `line 2: "latest" is not a release`},
		{fixesPage, "# Fixes\n", "no table"},
		{fixesPage, "| Fault | Cases |\n", "line 1: the table needs"},
		{fixesPage, "| Fault | Cases | Releases |\n|---|---|---|\n| a \\| b | |\n", "line 3: the row has 2 cells"},
		{compatibilityPage, sectionStart, "want the line"},
	} {
		good := read(t, current.repo, c.name)
		write(t, current.repo, c.name, c.text)
		_, err := loadTree(current.repo, current.own)
		test.ErrorContains(t, err, c.name+": "+c.want)
		write(t, current.repo, c.name, good)
	}
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]options{
		`no part is called "flags"`: {upstream: "nomad", parts: []string{"flags"}},
		"surface needs -upstream":   {parts: allParts},
		"-parts leaves out faults":  {only: "Stop", parts: []string{docsPart}},
		"no such file":              {upstream: "/nowhere/nomad", parts: allParts},
	} {
		test.ErrorContains(t, run(t.Context(), o), want)
	}
}

// The whole walk of upstream's help takes too long for make test.
func TestRecordMatchesUpstream(t *testing.T) {
	path, recorded := harness.Upstream(t), currentTree(t).recorded
	upstream, err := findUpstream(t.Context(), path, t.TempDir())
	must.NoError(t, err)
	must.Eq(t, recorded.release, upstream.release)

	fields, err := learnFields(t.Context(), upstream)
	must.NoError(t, err)
	must.Eq(t, recorded.fields, fields)
	for _, name := range []string{"agent", "job start", "node drain", "operator autopilot health"} {
		help, err := upstream.ask(t.Context(), "", append(strings.Fields(name), "-help")...)
		must.NoError(t, err)
		test.Eq(t, recorded.commands[name], readHelp(help).flags)
	}

	_, err = findUpstream(t.Context(), drover().path, t.TempDir())
	must.ErrorContains(t, err, "it is Drover")
	_, err = findUpstream(t.Context(), "true", t.TempDir())
	must.ErrorContains(t, err, "does not print a version")
}
