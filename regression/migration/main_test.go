// Package migration moves clusters to Drover with the migrate commands.
package migration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// password stands in every variable and volume secret.
const password = "hunter2"

// startUpstream starts a server and a client. A client that asks before the server
// has its first key backs off for half a minute.
func startUpstream(t *testing.T, layout harness.Layout) *harness.Cluster {
	layout.Servers = 1
	c := harness.Start(t, layout)
	c.Await("a root key", func() bool {
		keys, _, _ := c.API().Keyring().List(nil)
		return len(keys) > 0
	})
	c.AddClient("")
	return c
}

// A move is two clusters, and the operator's shell between them.
type move struct {
	t        *testing.T
	from, to *harness.Cluster
	env      []string
	// secrets may appear in no output.
	secrets []string
}

// newMove reaches the source through a proxy that lets only reads pass, in pages of two.
func newMove(t *testing.T, from, to *harness.Cluster) *move {
	address := proxy(t, from, func(r *http.Request) bool {
		if query := r.URL.Query(); query.Has("per_page") {
			query.Set("per_page", "2")
			r.URL.RawQuery = query.Encode()
		}
		test.Eq(t, http.MethodGet, r.Method, test.Sprint("the source was sent ", r.URL))
		return r.Method == http.MethodGet
	})
	return &move{
		t: t, from: from, to: to, secrets: []string{password, harness.ManagementToken},
		env: []string{"NOMAD_SOURCE_ADDR=" + address, "NOMAD_SOURCE_TOKEN=" + harness.ManagementToken},
	}
}

// proxy returns the address of a way to a cluster. It cuts off the requests that pass refuses.
func proxy(t *testing.T, c *harness.Cluster, pass func(*http.Request) bool) string {
	address, err := url.Parse(c.Server().URL())
	must.NoError(t, err)
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(address) },
		Transport: &http.Transport{TLSClientConfig: c.UserTLS()},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !pass(r) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (m *move) spawn(args ...string) *harness.Command {
	return m.to.Server().Invoke(harness.Invocation{Args: append([]string{"migrate"}, args...), Env: m.env})
}

// run runs a migrate command, which must exit with the code and show no secret.
func (m *move) run(code int, args ...string) harness.Result {
	m.t.Helper()
	result := m.spawn(args...).Wait()
	must.Eq(m.t, code, result.Code, must.Sprint(result))
	for _, secret := range m.secrets {
		must.StrNotContains(m.t, result.Output(), secret)
	}
	return result
}

// A report has a line for each entry: "VERDICT KIND NAMESPACE/NAME: DETAIL".
type report struct {
	t     *testing.T
	lines []string
}

func (m *move) report(code int, command string, args ...string) report {
	m.t.Helper()
	var entries []struct{ Verdict, Kind, Namespace, Name, Detail string }
	must.NoError(m.t, json.Unmarshal([]byte(m.run(code, append([]string{command, "-json"}, args...)...).Stdout), &entries))
	r := report{t: m.t}
	for _, e := range entries {
		if e.Namespace != "" {
			e.Name = e.Namespace + "/" + e.Name
		}
		name := strings.TrimSpace(e.Kind + " " + e.Name)
		r.lines = append(r.lines, fmt.Sprintf("%s %s: %s", e.Verdict, name, e.Detail))
	}
	return r
}

func (r report) starting(prefix string) []string {
	return slices.DeleteFunc(slices.Clone(r.lines), func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

// has wants a line for each text, in which "..." stands for anything.
func (r report) has(texts ...string) report {
	r.t.Helper()
	for _, text := range texts {
		start, rest, _ := strings.Cut(text, "...")
		found := slices.ContainsFunc(r.starting(start), func(line string) bool { return strings.Contains(line, rest) })
		test.True(r.t, found, test.Sprintf("no line has %q:\n%s", text, strings.Join(r.lines, "\n")))
	}
	return r
}

func (r report) counts(n int, prefix string) report {
	r.t.Helper()
	test.Len(r.t, n, r.starting(prefix), test.Sprintf("lines with %q:\n%s", prefix, strings.Join(r.lines, "\n")))
	return r
}

func in(namespace string) *api.QueryOptions { return &api.QueryOptions{Namespace: namespace} }

// failOnError is deferred by each test that uses value or done, which cannot take it as an argument.
func failOnError(t *testing.T) {
	if err := recover(); err != nil {
		t.Fatalf("%v\n%s", err, debug.Stack())
	}
}

// value returns what an API call gave, and panics on its error.
func value[T, Meta any](result T, _ Meta, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func done[T any](_ T, err error) {
	if err != nil {
		panic(err)
	}
}

func putVariable(c *harness.Cluster, namespace, path, text string) {
	value(c.API().Variables().Create(&api.Variable{Namespace: namespace, Path: path, Items: api.VariableItems{"key": password + text}}, &api.WriteOptions{Namespace: namespace}))
}

func variable(c *harness.Cluster, namespace, path string) string {
	return strings.TrimPrefix(value(c.API().Variables().Read(path, in(namespace))).Items["key"], password)
}

func job(c *harness.Cluster, id string) *api.Job { return value(c.API().Jobs().Info(id, nil)) }

// idleJob is a service that no node runs.
func idleJob(id string, count int) string {
	return harness.OneTask(id, "service", fmt.Sprint("count = ", count, "\nupdate { max_parallel = 0 }"), harness.ShellTask("true"))
}

func stop(c *harness.Cluster, ids ...string) {
	for _, id := range ids {
		value(c.API().Jobs().Deregister(id, false, nil))
	}
}

// raftIndex moves with every write.
func raftIndex(c *harness.Cluster) string {
	self, err := c.API().Agent().Self()
	done(self, err)
	return self.Stats["raft"]["last_log_index"]
}
