package around

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestTasksGetTheirOwnArchivesWithLinks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, Config: `client { artifact { http_max_size = "100GB" } }`})
	archives := map[string][]byte{}
	for name, link := range map[string]string{"main": "main", "other": "other", "out": "../secrets"} {
		var archive bytes.Buffer
		out := tar.NewWriter(&archive)
		must.NoError(t, out.WriteHeader(&tar.Header{Name: name, Mode: 0o644}))
		must.NoError(t, out.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: link}))
		must.NoError(t, out.Close())
		archives["/a.tar"+name] = archive.Bytes()
	}
	url := serveFiles(t, archives)
	task := func(name string) string {
		return fmt.Sprintf("env { SUM = \"%x\" }\n", sha256.Sum256(archives["/a.tar"+name])) +
			artifact(url+"/a.tar", `headers { X-Edition = "`+name+`" }`, `options { checksum = "sha256:${SUM}" }`) +
			harness.ShellTask("test -f local/$NOMAD_TASK_NAME && readlink local/link")
	}
	must.Eq(t, "main\n", output(t, c, "in", "task \"other\" {\n"+task("other")+"}", task("main")))
	must.StrContains(t, failure(t, c, "out", "", task("out")), `link "link" leads to "../secrets", out of the destination`)
}
