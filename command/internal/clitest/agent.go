// Package clitest runs commands against a scripted fake agent, for tests.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/cli"
)

// Main is a package's TestMain. It shields the tests from the user's NOMAD_*
// variables and time zone.
func Main(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "NOMAD_") {
			os.Unsetenv(name)
		}
	}
	time.Local = time.UTC
	os.Exit(m.Run())
}

// An Agent plays scripted replies. Each request for a route gets the next reply, under a
// higher index. The last is repeated, except that a blocking query for it is held until
// the command goes away.
type Agent struct {
	t       *testing.T
	program Program
	URL     string
	Stdin   string

	// InterruptWhenHeld names a route; holding a query for it presses Ctrl-C.
	InterruptWhenHeld string
	interrupt         func()

	mu       sync.Mutex
	routes   map[string][]any
	Requests map[string][]Request
}

// A Request is one that the agent received, with its body already read.
type Request struct {
	*http.Request
	Body []byte
}

// Replies are encoded as JSON, except these.
type (
	HTTPStatus int
	HangUp     struct{}
)

// A Program runs a command line and returns its exit code, as cli.App.Run does.
type Program func(ctx context.Context, args []string, streams cli.Streams) int

// NewAgent starts a fake agent, against which Run runs the program.
func NewAgent(t *testing.T, program Program) *Agent {
	f := &Agent{t: t, program: program, routes: map[string][]any{}, Requests: map[string][]Request{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// On scripts a route such as "GET /v1/jobs". A reply may be an http.HandlerFunc.
func (f *Agent) On(route string, replies ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.routes[route] = replies
}

// Received returns the requests for a route, in order.
func (f *Agent) Received(route string) []Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.Requests[route])
}

func (f *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := r.Method + " " + r.URL.Path
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.Requests[route] = append(f.Requests[route], Request{r.Clone(context.Background()), body})
	replies, turn, interrupt := f.routes[route], len(f.Requests[route]), f.interrupt
	f.mu.Unlock()

	if len(replies) == 0 {
		http.NotFound(w, r)
		return
	}
	if turn > len(replies) && r.URL.Query().Has("index") {
		if route == f.InterruptWhenHeld {
			interrupt()
		}
		<-r.Context().Done()
		return
	}
	turn = min(turn, len(replies))
	w.Header().Set("X-Nomad-Index", strconv.Itoa(turn))
	w.Header().Set("X-Nomad-LastContact", "0")
	switch reply := replies[turn-1].(type) {
	case HTTPStatus:
		http.Error(w, http.StatusText(int(reply)), int(reply))
	case HangUp:
		panic(http.ErrAbortHandler)
	case http.HandlerFunc:
		reply(w, r)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

// A Result is the exit code and output of a command line.
type Result struct {
	code     int
	Out, Err string
}

// Run runs a command line against the agent, with its words split at spaces.
func (f *Agent) Run(line string, more ...string) Result {
	f.t.Helper()
	f.t.Setenv("NOMAD_ADDR", f.URL)
	// A command that waits for too much fails the test rather than hanging it.
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	f.mu.Lock()
	f.interrupt = cancel
	f.mu.Unlock()

	var out, errs bytes.Buffer
	code := f.program(ctx, append(strings.Fields(line), more...), cli.Streams{In: strings.NewReader(f.Stdin), Out: &out, Err: &errs})
	must.NotEq(f.t, context.DeadlineExceeded, ctx.Err(), must.Sprintf("%q did not end:\n%s%s", line, &out, &errs))
	return Result{code, out.String(), errs.String()}
}

// Is checks the exit code, and that the output on either stream has the given parts.
func (r Result) Is(t *testing.T, code int, parts ...string) Result {
	t.Helper()
	must.Eq(t, code, r.code, must.Sprintf("stdout:\n%s\nstderr:\n%s", r.Out, r.Err))
	for _, part := range parts {
		must.StrContains(t, r.Out+r.Err, part)
	}
	return r
}

// ClosedAddress returns the address of a socket that the test has made and closed.
func ClosedAddress(t *testing.T) string {
	dir, err := os.MkdirTemp("", "cli") // t.TempDir can be too long for a socket
	must.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	must.NoError(t, err)
	must.NoError(t, listener.Close())
	return "unix://" + listener.Addr().String()
}
