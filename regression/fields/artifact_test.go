package fields

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
)

var artifactProofs = []proof{
	{field: "TaskArtifact.GetterSource", task: block("artifact", `source = "@HTTP/«one¦two»"`), script: findFiles, see: printed, want: "«local/one:/one¦local/two:/two»"},
	{field: "TaskArtifact.RelativeDest", task: artifact(`«destination = "local/sub"¦»`), script: findFiles, see: printed, want: "local/«sub/¦»one:/one"},
	{field: "TaskArtifact.GetterMode", task: artifact(`destination = "local/sub"`, `«mode = "file"¦»`), script: findFiles, see: printed, want: "local/sub«¦/one»:/one"},
	{field: "TaskArtifact.GetterOptions", task: artifact(`«options { filename = "other" }¦»`), script: findFiles, see: printed, want: "local/«other¦one»:/one"},
	{field: "TaskArtifact.GetterHeaders", task: artifact(`«headers { Flavour = "+mint" }¦»`), script: findFiles, see: printed, want: `local/one:/one«\+mint¦»`},
	{field: "TaskArtifact.GetterInsecure", group: neverRetried, task: block("artifact", `source = "@TLS/one"`, "«insecure = true¦»"), script: findFiles,
		see: both(printed, events), want: "«local/one:/one .*¦.*certificate.*»"},
}

const findFiles = "grep -r . local"

func artifact(lines ...string) string {
	return block("artifact", append(lines, `source = "@HTTP/one"`)...)
}

// serveArtifacts serves files that hold their own path and the header Flavour, at @HTTP and, with
// a certificate that nobody trusts, at @TLS.
func serveArtifacts(t *testing.T) (names []string) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.URL.Path+r.Header.Get("Flavour")) })
	plain, secure := httptest.NewServer(echo), httptest.NewUnstartedServer(echo)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return []string{"@HTTP", plain.URL, "@TLS", secure.URL}
}
