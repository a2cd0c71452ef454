package around

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func gzipped(t *testing.T, content []byte) []byte {
	var packed bytes.Buffer
	out := gzip.NewWriter(&packed)
	_, err := out.Write(content)
	must.NoError(t, err)
	must.NoError(t, out.Close())
	return packed.Bytes()
}

// tarball takes names and contents in turn.
func tarball(t *testing.T, files ...string) []byte {
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for i := 0; i < len(files); i += 2 {
		must.NoError(t, out.WriteHeader(&tar.Header{Name: files[i], Mode: 0o755, Size: int64(len(files[i+1]))}))
		_, err := out.Write([]byte(files[i+1]))
		must.NoError(t, err)
	}
	must.NoError(t, out.Close())
	return gzipped(t, archive.Bytes())
}

// serveFiles streams without a Content-Length, so that only reading shows a file's size.
func serveFiles(t *testing.T, files map[string][]byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path+r.Header.Get("X-Edition")]
		if !found {
			http.NotFound(w, r)
			return
		}
		w.(http.Flusher).Flush()
		_, _ = w.Write(content)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func artifact(source string, lines ...string) string {
	return fmt.Sprintf("artifact {\nsource = %q\n%s\n}\n", source, strings.Join(lines, "\n"))
}

func TestArtifactsArrive(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	bundle := tarball(t, "app-1/bin/run", "#!/bin/sh\necho ran", "app-1/note", "old\n")
	url := serveFiles(t, map[string][]byte{
		"/app.tar.gz": bundle, "/note": []byte("new\n"), "/notemain": []byte("by header\n"), "/one.gz": gzipped(t, []byte("single\n")),
	})
	got := output(t, c, "all", "",
		artifact(url+"/app.tar.gz//app-*", fmt.Sprintf(`options { checksum = "sha256:%x" }`, sha256.Sum256(bundle)))+
			artifact(url+"/note")+
			artifact(url+"/note", `mode = "file"`, `destination = "${NOMAD_ALLOC_DIR}/data/deep/named"`, `headers { X-Edition = "${NOMAD_TASK_NAME}" }`)+
			artifact(url+"/one.gz", `mode = "file"`, `destination = "secrets/one"`)+
			artifact(url+"/app.tar.gz", `destination = "."`, `options { archive = false }`)+
			harness.ShellTask(`local/bin/run && cat local/note ../alloc/data/deep/named secrets/one && ls app.tar.gz && ls ..`))
	must.Eq(t, "ran\nnew\nby header\nsingle\napp.tar.gz\nalloc\nmain\n", got)
}

func TestBadArtifactsFailWithTheirCause(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, Config: `client { artifact {
		http_max_size = "10KB"
		decompression_size_limit = "20KB"
		decompression_file_count_limit = 3
	} }`})
	large := strings.Repeat("x", 30_000)
	url := serveFiles(t, map[string][]byte{
		"/file": []byte("text"), "/large": []byte(large), "/large.gz": gzipped(t, []byte(large)), "/large.tgz": tarball(t, "a", large),
		"/many.tgz": tarball(t, "a", "", "b", "", "c", "", "d", ""), "/escape.tgz": tarball(t, "../../../escaped", "x"), "/dir/": nil,
	})
	withPassword := strings.Replace(url, "://", "://me:hunter2@", 1)
	for name, test := range map[string]struct{ block, cause string }{
		"missing":  {artifact(withPassword + "/none?token=hunter2"), "bad response code: 404"},
		"checksum": {artifact(url+"/file", `options { checksum = "md5:`+strings.Repeat("0", 32)+`" }`), "Checksums did not match"},
		"large":    {artifact(url + "/large"), "http_max_size"},
		"bomb":     {artifact(url+"/large.gz", `mode = "file"`), "decompression_size_limit"},
		"tarbomb":  {artifact(url + "/large.tgz"), "decompression_size_limit"},
		"many":     {artifact(url + "/many.tgz"), "too many files"},
		"escape":   {artifact(url + "/escape.tgz"), "entry contains '..'"},
		"outside":  {`env { UP = "../.." }` + "\n" + artifact(url+"/file", `destination = "${UP}/x"`), "leads out of the allocation"},
		"folder":   {artifact(url + "/dir/"), "neither a file nor an archive"},
		"hostfile": {artifact(c.File("host-file", "x")), "not an http, https, git or hg address"},
	} {
		got := failure(t, c, name, "", test.block+harness.ShellTask("true"))
		must.StrContains(t, got, "Failed Artifact Download: failed to download artifact")
		must.StrContains(t, got, test.cause)
		must.StrNotContains(t, got, "hunter2")
	}
	refused := c.Run("job", "validate", c.JobFile(harness.OneTask("s3", "batch", "", artifact("s3::https://bucket/x")+harness.ShellTask("true"))))
	must.StrContains(t, refused.Stderr, "not from s3")
}

func TestArtifactIsNotWrittenThroughALink(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	outside := filepath.Dir(c.File("outside/file", "untouched"))
	url := serveFiles(t, map[string][]byte{"/file": []byte("text")})
	plant := func(link string) string {
		return "task \"plant\" {\nlifecycle { hook = \"prestart\" }\n" + harness.ShellTask("ln -s "+link) + "}"
	}
	task := artifact(url+"/file", `destination = "../alloc/data/d"`) + harness.ShellTask("cat ../alloc/data/d/file")
	must.StrContains(t, failure(t, c, "dir", plant(outside+" ../alloc/data/d"), task), "Failed Artifact Download")
	task = artifact(url+"/file", `destination = "../alloc/data"`) + harness.ShellTask("cat ../alloc/data/file")
	must.Eq(t, "text", output(t, c, "file", plant(outside+"/file ../alloc/data/file"), task))
	kept, err := os.ReadFile(outside + "/file")
	must.NoError(t, err)
	must.Eq(t, "untouched", string(kept))
}

func TestArtifactsFromGit(t *testing.T) {
	t.Parallel()
	harness.RequireProgram(t, "git")
	c := harness.Dev(t)
	repo := filepath.Dir(c.File("repos/app/.keep", ""))
	script := exec.Command("sh", "-ec", `git init -q; commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm x; git tag $1; }
		mkdir conf; echo one > conf/v; ln -s v conf/link; commit v1; echo two > conf/v; commit v2
		ln -s .. up; ln -s up/../.. by-up; commit chain; rm up by-up; ln -s `+c.Dir+` out; commit v3`)
	script.Dir = repo
	printed, err := script.CombinedOutput()
	must.NoError(t, err, must.Sprint(string(printed)))
	git, err := exec.LookPath("git")
	must.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repo), "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()
	source := "git::" + server.URL + "/app"

	must.Eq(t, "one\ntwo\n", output(t, c, "refs", "",
		artifact(source+"//conf", `options { ref = "v1" }`)+artifact(source+"?ref=v2", `destination = "local/all"`)+
			harness.ShellTask("cat local/link local/all/conf/v")))
	must.StrContains(t, failure(t, c, "link", "", artifact(source)+harness.ShellTask("true")), `link "local/out" leads out`)
	must.StrContains(t, failure(t, c, "chain", "", artifact(source+"?ref=chain")+harness.ShellTask("true")), `link "local/by-up" leads out`)
	must.StrContains(t, failure(t, c, "through", "", artifact(source+"//out/repos")+harness.ShellTask("true")), "0 paths in it match")
	must.StrContains(t, failure(t, c, "local", "", artifact("git::file://"+repo)+harness.ShellTask("true")), "transport 'file' not allowed")
}

func TestDownloadIsShownStoppedAndNotRepeated(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	var served, hanging atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/quick" {
			served.Add(1)
			return
		}
		hanging.Add(1)
		<-r.Context().Done()
		hanging.Add(-1)
	}))
	defer server.Close()

	c.Submit(harness.OneTask("quick", "service", "", artifact(server.URL+"/quick")+c.Probe(harness.Probe{Name: "quick"})))
	c.Submit(harness.OneTask("slow", "service", "", artifact(server.URL+"/slow")+c.Probe(harness.Probe{Name: "slow"})))
	quick := c.AwaitEvent("quick", harness.Started)
	c.Await("the reason for the wait", func() bool {
		return hanging.Load() == 1 && strings.Contains(c.Run("job", "status", "slow").Stdout, `/slow" of task "main" to download`)
	})
	slow := c.AwaitAllocs(1, "slow", "pending")[0].ID
	stages, _ := filepath.Glob(filepath.Join(c.Server().DataDir(), "alloc", slow, "artifact*", "*"))
	must.Len(t, 1, stages)
	_, stage, _ := strings.Cut(stages[0], slow)
	must.StrContains(t, c.Run("alloc", "fs", slow, stage).Stderr, "403")
	c.Server().Kill()
	c.Await("the download to end with the agent", func() bool { return hanging.Load() == 0 })
	c.Server().Start()
	c.AwaitReady()
	c.Await("the download to start again", func() bool { return hanging.Load() == 1 })
	c.MustRun("job", "stop", "slow")
	c.Await("the download to end with the job", func() bool { return hanging.Load() == 0 })
	must.Len(t, 1, c.AwaitAllocs(1, "slow", "complete"))

	c.MustRun("alloc", "restart", quick.Alloc)
	c.AwaitEvents(2, "quick", harness.Started)
	must.Eq(t, 1, served.Load())
}
