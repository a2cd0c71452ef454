package command

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "NOMAD_") {
			os.Unsetenv(name)
		}
	}
	time.Local = time.UTC
	os.Exit(m.Run())
}

// A fakeAgent plays scripted replies. Each request for a route gets the next
// reply, under a higher index. The last is repeated, except that a blocking
// query for it is held until the command goes away.
type fakeAgent struct {
	t     *testing.T
	url   string
	stdin string

	// interruptWhenHeld names a route; holding a query for it presses Ctrl-C.
	interruptWhenHeld string
	interrupt         func()

	mu       sync.Mutex
	routes   map[string][]any
	requests map[string][]fakeRequest
}

type fakeRequest struct {
	*http.Request
	body []byte
}

// Replies are encoded as JSON, except these.
type (
	httpStatus int
	hangUp     struct{}
)

func newFakeAgent(t *testing.T) *fakeAgent {
	f := &fakeAgent{t: t, routes: map[string][]any{}, requests: map[string][]fakeRequest{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// on scripts a route such as "GET /v1/jobs". A reply may be an http.HandlerFunc.
func (f *fakeAgent) on(route string, replies ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[route] = replies
}

func (f *fakeAgent) received(route string) []fakeRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests[route])
}

func (f *fakeAgent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.Method + " " + r.URL.Path
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.requests[route] = append(f.requests[route], fakeRequest{r.Clone(context.Background()), body})
	replies, turn, interrupt := f.routes[route], len(f.requests[route]), f.interrupt
	f.mu.Unlock()

	if len(replies) == 0 {
		http.NotFound(w, r)
		return
	}
	if turn > len(replies) && r.URL.Query().Has("index") {
		if route == f.interruptWhenHeld {
			interrupt()
		}
		<-r.Context().Done()
		return
	}
	turn = min(turn, len(replies))
	w.Header().Set("X-Nomad-Index", strconv.Itoa(turn))
	w.Header().Set("X-Nomad-LastContact", "0")
	switch reply := replies[turn-1].(type) {
	case httpStatus:
		http.Error(w, http.StatusText(int(reply)), int(reply))
	case hangUp:
		panic(http.ErrAbortHandler)
	case http.HandlerFunc:
		reply(w, r)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

type result struct {
	code     int
	out, err string
}

// run runs a command line against the agent, with its words split at spaces.
func (f *fakeAgent) run(line string, more ...string) result {
	f.t.Helper()
	f.t.Setenv("NOMAD_ADDR", f.url)
	// A command that waits for too much fails the test rather than hanging it.
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	f.mu.Lock()
	f.interrupt = cancel
	f.mu.Unlock()

	var out, errs bytes.Buffer
	code := Main(ctx, append(strings.Fields(line), more...), Streams{strings.NewReader(f.stdin), &out, &errs})
	must.NotEq(f.t, context.DeadlineExceeded, ctx.Err(), must.Sprintf("%q did not end:\n%s%s", line, &out, &errs))
	return result{code, out.String(), errs.String()}
}

// is checks the exit code, and that the output on either stream has the given parts.
func (r result) is(t *testing.T, code int, parts ...string) result {
	t.Helper()
	must.Eq(t, code, r.code, must.Sprintf("stdout:\n%s\nstderr:\n%s", r.out, r.err))
	for _, part := range parts {
		must.StrContains(t, r.out+r.err, part)
	}
	return r
}

func uuid(start string) string {
	return start + "00000000-0000-0000-0000-000000000000"[len(start):]
}

func fakeJob(id string, edits ...func(*jobInfo)) *jobInfo {
	job := &jobInfo{Job: api.Job{
		ID: &id, Name: &id, Namespace: new("default"), Type: new("service"), Status: new("running"),
		TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "t"}}}},
	}}
	for _, edit := range edits {
		edit(job)
	}
	return job
}

// withAlloc makes the agent know one allocation of fakeJob("web").
func (f *fakeAgent) withAlloc(id string, edits ...func(*allocInfo)) *allocInfo {
	alloc := &allocInfo{Allocation: api.Allocation{
		ID: id, Namespace: "default", JobID: "web", Job: &fakeJob("web").Job, TaskGroup: "g", NodeID: uuid("dd"),
		ClientStatus: "running", DesiredStatus: "run", TaskStates: map[string]*api.TaskState{"t": {State: "running"}},
	}}
	for _, edit := range edits {
		edit(alloc)
	}
	f.on("GET /v1/allocations", []*allocInfo{alloc})
	f.on("GET "+allocPath(id), alloc)
	return alloc
}
