package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test/must"
)

func TestAnInspectionThatMeetsAnEndingProcessIsRepeatedOnce(t *testing.T) {
	var failures atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/json") && failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message": "read /proc/3158/cgroup: no such process"}`)
			return
		}
		fmt.Fprint(w, `{"ID": "a", "State": {}, "Config": {}}`)
	}))
	t.Cleanup(server.Close)
	e, err := New("tcp://"+server.Listener.Addr().String(), "", "", "")
	must.NoError(t, err)
	t.Cleanup(e.Close)

	failures.Store(1)
	found, err := e.Inspect(t.Context(), "a")
	must.NoError(t, err)
	must.Eq(t, "a", found.ID)

	failures.Store(2)
	_, err = e.Inspect(t.Context(), "a")
	must.ErrorContains(t, err, "no such process")
}
