package alloc

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

// serveLogs sends a stream's text in small frames with heartbeats between, and ends.
func serveLogs(streams map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text := streams[r.FormValue("type")]
		if offset, _ := strconv.Atoi(r.FormValue("offset")); r.FormValue("origin") == "end" {
			text = text[max(len(text)-offset, 0):]
		}
		for ; text != ""; text = text[min(len(text), 1000):] {
			_ = json.NewEncoder(w).Encode(api.StreamFrame{Data: []byte(text[:min(len(text), 1000)])})
			_, _ = w.Write([]byte("{}"))
		}
	}
}

func TestLogs(t *testing.T) {
	long := strings.Repeat("x", 3*firstTailWindow) + "\n"
	all := "first\n" + long + "\x00\xff\n" + "last\n"
	agent := newAgent(t)
	route := "GET /v1/client/fs/logs/" + agent.WithAlloc(clitest.UUID("a1")).ID
	agent.On(route, serveLogs(map[string]string{"stdout": all, "stderr": "oops\n"}))
	agent.On("GET /v1/job/web", clitest.Job("web"))
	agent.On(clitest.WebAllocs, clitest.List(clitest.Stopping("a2", clitest.Released), clitest.Stopping("a1")))
	for line, want := range map[string]clitest.Result{
		"logs a1":               {Out: all},
		"logs -job web t":       {Out: all},
		"logs -stderr a1":       {Out: "oops\n"},
		"logs -f a1":            {Out: all, Err: "oops\n"},
		"logs -tail a1":         {Out: all},
		"logs -tail -n 0 a1":    {},
		"logs -tail -n 3 a1":    {Out: long + "\x00\xff\nlast\n"},
		"logs -f -tail -n 1 a1": {Out: "last\n"},
		"logs -tail -c 3 a1":    {Out: "st\n"},
	} {
		must.True(t, want == agent.Run(line), must.Sprint(line))
	}

	agent.On(route, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"Data":"aGk=`)) }))
	agent.Run("logs -f a1").Is(t, 1, "unexpected EOF")
}
