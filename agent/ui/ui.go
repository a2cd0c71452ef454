// Package ui serves the web UI, and keeps other sites' pages from using a
// browser to change the cluster.
//
// The UI is the files in assets, as they are. docs/internals/testing.md describes their layout.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/drover/drover/agent/config"
)

//go:embed assets
var assets embed.FS

// With Trusted Types and no policy, the browser refuses every way of turning a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var protectiveHeaders = map[string]string{
	"Content-Security-Policy":      contentSecurityPolicy,
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

// contentTypes replaces package mime, whose answers depend on the host's own table.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".json": "application/json",
	".svg":  "image/svg+xml",
}

type handler struct {
	api    http.Handler
	config *config.Config
	guard  siteGuard
}

// Handler returns the handler of the HTTP port: the UI, and the guarded API.
func Handler(api http.Handler, c *config.Config) http.Handler {
	return &handler{api: api, config: c, guard: newSiteGuard(c)}
}

func (f *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refusal := f.guard.check(r)
	page, inUI := strings.CutPrefix(r.URL.Path, "/ui/")
	isRoot := r.URL.Path == "/" || r.URL.Path == "/ui"
	if refusal == nil && !inUI && !isRoot {
		f.api.ServeHTTP(w, r)
		return
	}

	for _, headers := range []map[string]string{f.config.HTTPAPIResponseHeaders, protectiveHeaders} {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
	}
	switch {
	case refusal != nil:
		http.Error(w, refusal.Error(), http.StatusForbidden)
	case !f.config.UI.Enabled:
		http.Error(w, "The web UI is turned off on this agent (ui.enabled).", http.StatusNotFound)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Invalid method", http.StatusMethodNotAllowed)
	case isRoot:
		http.Redirect(w, r, strings.TrimSuffix("/ui/?"+r.URL.RawQuery, "?"), http.StatusTemporaryRedirect)
	default:
		f.serveFile(w, r, page)
	}
}

// serveFile serves an asset. Any other path gets index.html, whose script does the routing.
func (f *handler) serveFile(w http.ResponseWriter, r *http.Request, name string) {
	if !strings.HasPrefix(name, "assets/") {
		name = "assets/index.html"
	}
	content, err := assets.ReadFile(name)
	if name == "assets/settings.json" {
		content, err = json.Marshal(f.config.UI)
	}
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	// The browser asks each time, so that an upgrade shows at once.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
