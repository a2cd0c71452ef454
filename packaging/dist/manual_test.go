package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestTheManualKeepsItsPathsAndLeavesOutCode(t *testing.T) {
	members, err := manual(os.DirFS("../.."))
	must.NoError(t, err)
	var names []string
	for _, m := range members {
		names = append(names, strings.TrimPrefix(m.name, "share/doc/drover/"))
		must.StrNotHasSuffix(t, ".go", m.name)
	}
	must.SliceContainsSubset(t, names, []string{"README.md", "docs/README.md", "docs/reference/job.md", "examples/hello.nomad.hcl"})

	r := &release{work: t.TempDir(), manual: members, modified: time.Unix(1e9, 0)}
	must.NoError(t, r.stageManual())
	staged := filepath.Join(r.work, manualDir, "docs/reference/job.md")
	must.FileContains(t, staged, "auto_promote")
	info, err := os.Stat(staged)
	must.NoError(t, err)
	must.Eq(t, r.modified.Unix(), info.ModTime().Unix())
}
