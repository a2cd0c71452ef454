package httpapi

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
)

var update = flag.Bool("update", false, "rewrite the route list in docs/http-api.md")

func TestEveryRouteHasAPermission(t *testing.T) {
	seen := map[string]bool{}
	for _, route := range routes {
		name := string(route.method) + " " + route.path()
		test.False(t, seen[name], test.Sprintf("%s is listed twice", name))
		seen[name] = true

		switch p := route.permission; p.scope {
		case scopeAnyone, scopeManagement, scopeResults, scopeOwnSecret, scopeSuccessor:
			test.SliceEmpty(t, p.capabilities, test.Sprint(name))
		case "":
			t.Errorf("%s has no permission", name)
		default:
			test.SliceNotEmpty(t, p.capabilities, test.Sprint(name))
		}
		if route.method == put || route.method == del {
			test.NotEq(t, scopeAnyone, route.permission.scope, test.Sprintf("anyone may %s", name))
		}
	}
}

func TestDocsListEveryRoute(t *testing.T) {
	const file, heading = "../../docs/http-api.md", "| Method | Path | Parameters | Answered by | Permission |\n"
	table := heading + "|---|---|---|---|---|\n"
	for _, r := range routes {
		table += fmt.Sprintf("| %s | `%s` | %s | %s | %s |\n", r.method, r.path(), strings.Join(r.parameters(), ", "), r.where, r.permission)
	}
	page, err := os.ReadFile(file)
	must.NoError(t, err)
	prose, _, _ := strings.Cut(string(page), heading)
	if *update {
		must.NoError(t, os.WriteFile(file, []byte(prose+table), 0o644))
		return
	}
	must.Eq(t, prose+table, string(page), must.Sprint("run: go test ./agent/httpapi -update"))
}

func TestPathsFindTheirRoutes(t *testing.T) {
	all := newRouter(routes, missingRoutes)
	for target, want := range map[string]string{
		"/v1/job/a":                         "/v1/job/*id [a]",
		"/v1/job/summary":                   "/v1/job/*id [summary]",
		"/v1/job/a/dispatch-1-f":            "/v1/job/*id [a/dispatch-1-f]",
		"/v1/job/a/dispatch-1-f/summary":    "/v1/job/*id/summary [a/dispatch-1-f]",
		"/v1/job/a%2Fsummary":               "/v1/job/*id [a/summary]",
		"/v1/job/a//../b%3F%25%C3%A9/scale": "/v1/job/*id/scale [a//../b?%é]",
		"/v1/node/pools":                    "/v1/node/pools []",
		"/v1/node/pool/allocations":         "/v1/node/pool/:name [allocations]",
		"/v1/deployment/allocations/1":      "/v1/deployment/allocations/:id [1]",
		"/v1/acl/token/self":                "/v1/acl/token/self []",
		"/v1/acl/token/1":                   "/v1/acl/token/:accessor [1]",
	} {
		route, values, err := all.find(httptest.NewRequest(http.MethodGet, target, nil))
		must.NoError(t, err)
		test.Eq(t, want, fmt.Sprint(route.path(), " ", values))
	}
}

func TestAPanicIsAnError(t *testing.T) {
	table := []route{{get, "x", thisAgent, anyone, func(*request) (any, error) { panic("oops") }}}
	s := &service{Config: Config{Agent: &config.Config{}, Logger: hclog.NewNullLogger()}, router: newRouter(table, nil)}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/x", nil))
	must.Eq(t, http.StatusInternalServerError, w.Code)
	must.Eq(t, "internal error: oops", w.Body.String())
}
