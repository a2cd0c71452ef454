package access

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/regression/harness"
)

func TestFiles(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	alloc, agent := start(t, c, idle()), c.Server()
	shell(c, alloc, "seq 1 30000 > local/numbers; : > local/empty; echo secret > secrets/key; ln -s ../secrets/key local/link")
	fs := func(args ...string) string { return c.MustRun(append([]string{"alloc", "fs"}, args...)...).Output() }
	const numbers = "main/local/numbers"

	must.RegexMatch(t, regexp.MustCompile(`^Mode +Size +Modified Time +Name\nd.* alloc/\nd.* main/\n$`), fs("-job", "web"))
	must.RegexMatch(t, regexp.MustCompile(` 168894 .* text/plain; charset=utf-8 +numbers\n$`), fs("-stat", "-H", alloc.ID, numbers))
	must.Eq(t, 168894, len(fs(alloc.ID, numbers)))
	must.Eq(t, "", fs("-tail", alloc.ID, "main/local/empty"))
	must.Eq(t, "29999\n30000\n", fs("-tail", "-n", "2", alloc.ID, numbers))
	must.Eq(t, 20000, strings.Count(fs("-tail", "-n", "20000", alloc.ID, numbers), "\n"))
	must.Eq(t, "00\n", fs("-tail", "-c", "3", alloc.ID, numbers))
	for route, want := range map[string]string{
		"readat/%s?path=" + numbers + "&offset=2&limit=4":        "200 2\n3\n",
		"readat/%s?path=" + numbers + "&offset=168888&limit=-1":  "200 30000\n",
		"readat/%s?path=" + numbers + "&offset=999999999&limit=": "200 ",
		"cat/%s?path=main/local/empty":                           "200 ",
		"cat/%s":                                                 "400 must provide a file name",
		"cat/%s?path=main/local/link":                            "403 Reading secret file prohibited: main/local/link",
		"stream/%s?path=main/secrets/key":                        "403 Reading secret file prohibited: main/secrets/key",
		"ls/%s?path=main/private":                                "403 Reading secret file prohibited: main/private",
		"ls/%s?path=..":                                          "403 Path escapes the alloc directory",
	} {
		must.Eq(t, want, get(t, agent, "client/fs/"+fmt.Sprintf(route, alloc.ID)))
	}

	following := c.Spawn("fs", "-f", "-tail", "-n", "1", alloc.ID, numbers)
	following.AwaitOutput("30000")
	shell(c, alloc, "echo last >> local/numbers; rm local/numbers")
	followed := following.Wait()
	must.Eq(t, 0, followed.Code)
	must.Eq(t, "30000\nlast\n"+numbers+": file deleted\n", followed.Output())
}

func TestMountsAreClosed(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Dev(t)
	alloc := start(t, c, idle())
	outside := filepath.Dir(c.File("outside/file", "of the host"))
	local := strings.TrimSpace(shell(c, alloc, "echo $NOMAD_TASK_DIR"))
	for name, source := range map[string]string{"host": outside, "again": filepath.Join(local, "../secrets")} {
		point := filepath.Join(local, name)
		must.NoError(t, os.Mkdir(point, 0o755))
		must.NoError(t, unix.Mount(source, point, "", unix.MS_BIND, ""))
		fails(t, c.Run("fs", alloc.ID, "main/local/"+name), "leads into a mount")
		fails(t, c.Run("fs", alloc.ID, "main/local/"+name+"/file"), "leads into a mount")
		must.NoError(t, unix.Unmount(point, 0))
	}
}
