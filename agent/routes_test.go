package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
)

func allRoutes() []httpapi.Route { return Routes(Parts{Config: new(config.Config)}) }

func TestEveryRouteHasAPermission(t *testing.T) {
	seen := map[string]bool{}
	for _, route := range allRoutes() {
		name := string(route.Method) + " " + route.Path()
		test.False(t, seen[name], test.Sprintf("%s is listed twice", name))
		seen[name] = true

		switch p := route.Permission; p.Scope {
		case httpapi.ScopeAnyone, httpapi.ScopeManagement, httpapi.ScopeResults, httpapi.ScopeOwnSecret, httpapi.ScopeSuccessor:
			test.SliceEmpty(t, p.Capabilities, test.Sprint(name))
		case "":
			t.Errorf("%s has no permission", name)
		default:
			test.SliceNotEmpty(t, p.Capabilities, test.Sprint(name))
		}
		if route.Method == httpapi.MethodPut || route.Method == httpapi.MethodDelete {
			test.NotEq(t, httpapi.ScopeAnyone, route.Permission.Scope, test.Sprintf("anyone may %s", name))
		}
	}
}

func TestReferencePage(t *testing.T) {
	facts, routes := refdoc.Facts{}, map[string]httpapi.Route{}
	for _, r := range allRoutes() {
		name := string(r.Method) + " " + r.Path()
		facts[name], routes[name] = refdoc.Fact{}, r
	}
	header := []string{"Route", "What it does", "Parameters", "Answered by", "Permission"}
	page := doctest.Describe(t, "routes.txt", facts).Markdown(header, func(e *refdoc.Entry) []string {
		must.Len(t, 1, e.Names, must.Sprint("each route needs a row of its own"))
		r := routes[e.Names[0]]
		return []string{e.Text, strings.Join(r.Parameters(), ", "), string(r.Target), r.Permission.String()}
	})
	doctest.Generated(t, "routes.md", "agent/routes.txt", page)
}

func TestPathsFindTheirRoutes(t *testing.T) {
	// Each route answers with its own path and the values of its variables.
	routes := allRoutes()
	for i, route := range routes {
		routes[i].Target = httpapi.ThisAgent
		routes[i].Handle = func(r *httpapi.Request) (any, error) {
			r.Send(http.StatusOK, "text/plain", fmt.Append(nil, route.Path(), " ", r.PathValues))
			return nil, nil
		}
	}
	handler := httpapi.New(httpapi.Config{Routes: routes, Missing: missingRoutes, Logger: hclog.NewNullLogger()})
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
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
		must.Eq(t, http.StatusOK, w.Code)
		test.Eq(t, want, w.Body.String())
	}
}
