package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
)

const reachedAPI = http.StatusTeapot

// send takes "METHOD URL" and headers as "Name: value". Nothing leaves the process.
func send(c *config.Config, line string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(reachedAPI) }), c).ServeHTTP(w, r)
	return w
}

func TestPages(t *testing.T) {
	c := &config.Config{UI: config.UI{Enabled: true}, HTTPAPIResponseHeaders: map[string]string{"X-Own": "1", "Content-Security-Policy": "lax"}}
	for line, status := range map[string]int{
		"GET /": 307, "GET /ui": 307, "GET /ui/": 200, "HEAD /ui/jobs/a.js@default": 200, "GET /ui/assets/settings.json": 200,
		"GET /ui/assets/absent.js": 404, "GET /ui/assets/lib": 404, "GET /ui/assets/../ui.go": 404, "POST /ui/jobs": 405,
	} {
		got := send(c, line)
		test.Eq(t, status, got.Code, test.Sprint(line))
		test.Eq(t, contentSecurityPolicy, got.Header().Get("Content-Security-Policy"))
		test.Eq(t, "1", got.Header().Get("X-Own"))
	}
	test.Eq(t, "/ui/?ott=1", send(c, "GET /?ott=1").Header().Get("Location"))
	test.Eq(t, 304, send(c, "GET /ui/", "If-None-Match: "+send(c, "GET /ui/").Header().Get("ETag")).Code)
	test.Eq(t, reachedAPI, send(c, "GET /uix").Code)

	off := &config.Config{}
	test.StrContains(t, send(off, "GET /ui/").Body.String(), "ui.enabled")
	test.Eq(t, 403, send(off, "POST /v1/jobs", "Sec-Fetch-Site: cross-site").Code)
}

// These paths are outside the route table and need no token, so docs/guides/security.md must list what they tell.
func TestPagesTellAStrangerOnlyTheUIBlock(t *testing.T) {
	c := &config.Config{UI: config.UI{Enabled: true}}
	must.EqJSON(t, `{"Enabled": true, "ShowCLIHints": false, "Label": {"Text": "", "BackgroundColor": "", "TextColor": ""},
		"Consul": {"BaseUIURL": ""}, "Vault": {"BaseUIURL": ""}}`, send(c, "GET /ui/assets/settings.json").Body.String())
	page := send(c, "GET /ui/").Body.String()
	for _, target := range []string{"/ui/v1/jobs", "/ui/../v1/jobs", "/ui/%2e%2e/v1/jobs", "/ui/jobs/web@default"} {
		test.Eq(t, page, send(c, "GET "+target).Body.String(), test.Sprint(target))
	}
}

func TestEveryAssetHasAType(t *testing.T) {
	must.NoError(t, fs.WalkDir(assets, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			test.MapContainsKey(t, contentTypes, path.Ext(name))
		}
		return err
	}))
}

func TestOtherSitesChangeNothing(t *testing.T) {
	const (
		browser   = "User-Agent: Mozilla/5.0 (X11; Linux x86_64)"
		elsewhere = "Origin: http://other.test"
	)
	opened := func(origin string) *config.Config {
		return &config.Config{HTTPAPIResponseHeaders: map[string]string{"access-control-allow-origin": origin}}
	}
	plain, dev := &config.Config{}, &config.Config{Dev: true}
	for _, c := range []struct {
		config  *config.Config
		line    string
		headers []string
		status  int
	}{
		{plain, "PUT /v1/jobs", nil, reachedAPI},
		{plain, "PUT http://agent.test/v1/jobs", []string{browser, "Origin: http://agent.test"}, reachedAPI},
		{plain, "POST /v1/jobs", []string{elsewhere, "Content-Type: text/plain"}, 403},
		{plain, "POST /v1/jobs", []string{"Origin: null"}, 403},
		{plain, "POST /v1/jobs", []string{"Sec-Fetch-Site: same-site"}, 403},
		{plain, "GET /v1/jobs", []string{browser, elsewhere}, reachedAPI},

		{plain, "GET /v1/client/allocation/a/exec", []string{"Upgrade: websocket"}, reachedAPI},
		{plain, "GET /v1/client/allocation/a/exec", []string{"Upgrade: websocket", elsewhere}, 403},

		{plain, "GET /v1/client/gc", []string{"User-Agent: curl/8"}, reachedAPI},
		{plain, "GET /v1/client/gc", []string{"User-Agent: Mozilla/5.0 (Windows NT 10.0) PowerShell/7.4"}, reachedAPI},
		{plain, "GET /v1/client/gc", []string{browser}, 403},
		{plain, "GET /v1/client/%67c", []string{"Sec-Fetch-Site: none"}, 403},
		{plain, "GET /v1/client/allocation/a/gc", []string{browser}, 403},
		{plain, "PUT /v1/client/gc", []string{browser, "Sec-Fetch-Site: same-origin"}, reachedAPI},

		{opened("*"), "POST /v1/jobs", []string{elsewhere}, 403},
		{opened("http://other.test"), "POST /v1/jobs", []string{elsewhere}, reachedAPI},
		{opened("http://third.test"), "POST /v1/jobs", []string{elsewhere}, 403},

		{dev, "PUT http://other.test/v1/jobs", []string{elsewhere}, 403},
		{dev, "PUT http://other.test/v1/jobs", nil, reachedAPI},
		{dev, "PUT http://localhost:4646/v1/jobs", []string{"Origin: http://localhost:4646"}, reachedAPI},
		{dev, "PUT http://[::1]:4646/v1/jobs", []string{"Origin: http://[::1]:4646"}, reachedAPI},
	} {
		test.Eq(t, c.status, send(c.config, c.line, c.headers...).Code, test.Sprint(c.line, c.headers))
	}
}
