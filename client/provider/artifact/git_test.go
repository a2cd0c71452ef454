package artifact

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/taskenv"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	must.NoError(t, err, must.Sprint(string(output)))
	return strings.TrimSpace(string(output))
}

// serveRepository serves one in which the file "v" names the commit.
func serveRepository(t *testing.T) (source, dir string) {
	git, err := exec.LookPath("git")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the test needs git")
	}
	must.NoError(t, err)
	root := t.TempDir()
	shell(t, root, `git init -q -b main app; cd app
		git config user.name t; git config user.email t@example.com
		commit() { echo $1 > v; git add -A; git commit -qm $1; }
		ln -s v link; commit first; commit tagged; git tag -am v1 v1; commit middle
		git checkout -qb other; commit other
		git checkout -q --detach; commit pull; git update-ref refs/pull/1/head HEAD
		git checkout -q main; commit last`)
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	t.Cleanup(server.Close)
	return "git::" + server.URL + "/app", filepath.Join(root, "app")
}

func TestGitRefsWithAndWithoutDepth(t *testing.T) {
	t.Parallel()
	source, origin := serveRepository(t)
	middle := shell(t, origin, "git rev-parse main~")
	// Each wants the commit's name, and the length of its history.
	for query, want := range map[string]string{
		"depth=1":                       "last 1",
		"depth=1&ref=v1":                "tagged 1",
		"depth=2&ref=other":             "other 2",
		"depth=1&ref=" + middle:         "middle 1",
		"depth=1&ref=" + middle[:8]:     "middle 3",
		"depth=1&ref=refs/heads/other":  "other 1",
		"ref=other":                     "other 4",
		"ref=refs/pull/1/head&depth=no": "pull 5",
	} {
		r := request{Source: source + "?" + query, Stage: t.TempDir()}
		must.NoError(t, r.download(t.Context()), must.Sprint(query))
		must.Eq(t, want, shell(t, filepath.Join(r.Stage, staged), "echo $(cat v) $(git rev-list --count HEAD)"), must.Sprint(query))
	}
	// "v" is a file, which git would check out in place of a ref.
	r := request{Source: source + "?depth=1&ref=v", Stage: t.TempDir()}
	must.ErrorContains(t, r.download(t.Context()), "couldn't find remote ref v")
}

func TestOneFileFromGit(t *testing.T) {
	t.Parallel()
	source, _ := serveRepository(t)
	r := request{Source: source + "/v?ref=v1&depth=1", Mode: "file", Stage: t.TempDir()}
	must.NoError(t, r.download(t.Context()))
	must.FileContains(t, filepath.Join(r.Stage, staged), "tagged")
	r = request{Source: source + "/link", Mode: "file", Stage: t.TempDir()}
	must.ErrorContains(t, r.download(t.Context()), `no plain file "link"`)
}

func TestGitGivesSSHTheKey(t *testing.T) {
	_, origin := serveRepository(t)
	dir := filepath.Join(t.TempDir(), "a task's name")
	must.NoError(t, os.Mkdir(dir, 0o700))
	t.Setenv("TMPDIR", dir)
	// This stands in for ssh: it checks the key, and runs git's command here.
	t.Setenv("GIT_SSH_VARIANT", "simple")
	t.Setenv("GIT_SSH_COMMAND", `sh -c 'test "$(cat "$2")" = key && eval "$4"' ssh`)
	r := request{Source: "git@localhost:" + origin + "?ref=v1&depth=1&sshkey=a2V5", Stage: t.TempDir()}
	must.NoError(t, r.download(t.Context()))
	must.FileContains(t, filepath.Join(r.Stage, staged, "v"), "tagged")
	must.Eq(t, "", shell(t, dir, "ls"))
}

func TestSourceForms(t *testing.T) {
	for source, want := range map[string]string{
		"github.com/o/r":               "git::https://github.com/o/r.git?depth=1 ",
		"github.com/o/r/a/b?ref=x/y":   "git::https://github.com/o/r.git?depth=1&ref=x%2Fy a/b",
		"git::gitlab.com/o/r.git//a":   "git::https://gitlab.com/o/r.git?depth=1 a",
		"https://host/a?as=file;name":  "https://host/a?as=file%3Bname&depth=1 ",
		"bitbucket.org/o/r/":           "git::https://bitbucket.org/o/r.git?depth=1 ",
		"https://github.com/o/r/a.zip": "https://github.com/o/r/a.zip?depth=1 ",
	} {
		spec := &api.TaskArtifact{GetterSource: &source, GetterOptions: map[string]string{"depth": "1"}}
		spec.Canonicalize()
		r, err := newRequest(new(taskenv.Env), spec, Limits{})
		must.NoError(t, err)
		must.Eq(t, want, r.Source+" "+r.subdir)
	}
}
