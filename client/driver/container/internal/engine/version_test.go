package engine

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	"github.com/shoenig/test/must"
)

// release is the range of API versions that an engine takes.
type release struct{ oldest, newest string }

// replaceable is an engine that judges versions as dockerd does, and answers with the version and the body that it got.
func replaceable(t *testing.T) (*Engine, *atomic.Pointer[release]) {
	var installed atomic.Pointer[release]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now, version := installed.Load(), strings.Trim(versionInPath.FindString(r.URL.Path), "/v")
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Api-Version", now.newest)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case version != "" && (versions.LessThan(version, now.oldest) || versions.GreaterThan(version, now.newest)):
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"message": "version %s is refused"}`, version)
		case r.Header.Get("Upgrade") != "":
			w.WriteHeader(http.StatusSwitchingProtocols)
		default:
			fmt.Fprintf(w, `{"ID": %q, "State": {}, "Config": {}}`, strings.TrimSpace(version+" "+string(body)))
		}
	}))
	t.Cleanup(server.Close)
	e, err := New("tcp://"+server.Listener.Addr().String(), "", "", "")
	must.NoError(t, err)
	t.Cleanup(e.Close)
	return e, &installed
}

func TestTheFirstCallAfterAnUpgradeOrADowngradeSucceeds(t *testing.T) {
	for name, call := range map[string]func(e *Engine, version string){
		"library": func(e *Engine, version string) {
			found, err := e.Inspect(t.Context(), "a")
			must.NoError(t, err)
			must.Eq(t, version, found.ID)
		},
		"with a body": func(e *Engine, version string) {
			var made struct{ ID string }
			must.NoError(t, e.Call(t.Context(), Request{Method: http.MethodPost, Path: "/v" + e.ClientVersion() + "/containers/create", Body: 7}, &made))
			must.Eq(t, version+" 7", made.ID)
		},
		"with a stream": func(e *Engine, version string) {
			answer, err := e.ImageLoad(t.Context(), io.MultiReader(strings.NewReader("archive")))
			must.NoError(t, err)
			defer answer.Close()
			said, _ := io.ReadAll(answer)
			must.StrContains(t, string(said), version+" archive")
		},
		"exec": func(e *Engine, _ string) {
			_, err := e.ExecCreate(t.Context(), "a", client.ExecCreateOptions{})
			must.NoError(t, err)
			stream, err := e.ExecAttach(t.Context(), "b", client.ExecAttachOptions{})
			must.NoError(t, err)
			stream.Close()
		},
	} {
		t.Log(name)
		e, installed := replaceable(t)
		for _, r := range []release{{"1.12", "1.41"}, {"1.44", "1.52"}, {"1.24", "1.45"}} {
			installed.Store(&r)
			call(e, r.newest)
		}
	}
}

func TestCheckNeedsACommonVersionAndTellsReleasesApart(t *testing.T) {
	e, installed := replaceable(t)
	check := func(r release) (string, error) {
		installed.Store(&r)
		return e.Check(t.Context())
	}
	_, err := check(release{"1.12", "1.39"})
	must.ErrorContains(t, err, "its API version is 1.39")
	_, err = check(release{"1.900", "1.999"})
	must.ErrorContains(t, err, client.MaxAPIVersion+" is refused")
	old, err := check(release{"1.12", "1.41"})
	must.NoError(t, err)
	newer, err := check(release{"1.44", "1.999"})
	must.NoError(t, err)
	must.NotEq(t, old, newer)
	must.Eq(t, client.MaxAPIVersion, e.ClientVersion())
}
