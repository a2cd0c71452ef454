package hclfmt

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func TestFmt(t *testing.T) {
	t.Chdir(t.TempDir())
	must.NoError(t, os.Mkdir("sub", 0o755))
	for name, text := range map[string]string{
		"a.hcl": "a=1\n", "crlf.nomad": "\ufeffb=2\r\n", "good.hcl": "a = 1\r\n", "target.txt": "c=3\n", "sub/d.hcl": "d=4\n",
	} {
		must.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	holds := func(name, want string) {
		t.Helper()
		got, err := os.ReadFile(name)
		must.NoError(t, err)
		must.Eq(t, want, string(got))
	}
	agent := newAgent(t)
	must.Eq(t, "a.hcl\ncrlf.nomad\nsub/d.hcl\n", agent.Run("fmt -check -recursive").Is(t, 1).Out)
	must.Eq(t, "a = 1\n", agent.Run("fmt -list=false -write=false a.hcl").Is(t, 0).Out)
	holds("a.hcl", "a=1\n")
	agent.Run("fmt target.txt absent.hcl").Is(t, 1, "target.txt: only", "absent.hcl: no such file")

	must.NoError(t, os.WriteFile("bad.hcl", []byte("a=1\nb={"), 0o600))
	must.NoError(t, os.Symlink("target.txt", "link.hcl"))
	agent.Run("fmt").Is(t, 1, "bad.hcl:2,")
	holds("a.hcl", "a = 1\n")
	holds("bad.hcl", "a=1\nb={")
	holds("crlf.nomad", "b = 2\r\n")
	holds("target.txt", "c = 3\n")
	holds("sub/d.hcl", "d=4\n")
	must.FileMode(t, "a.hcl", 0o600)
	backups, err := filepath.Glob(".*")
	must.NoError(t, err)
	must.SliceEmpty(t, backups)

	agent.Stdin = "a=1\n"
	must.Eq(t, "a = 1\n", agent.Run("fmt -").Is(t, 0).Out)
	agent.Run("fmt -check -").Is(t, 1)
}
