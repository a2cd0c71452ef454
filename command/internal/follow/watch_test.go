package follow

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/cli"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// watchInMemory watches until the answer is true. It opens no socket, so time can be virtual.
func watchInMemory(t *testing.T, transport transportFunc) (time.Duration, error) {
	client, err := api.NewClient(&api.Config{Address: "http://agent.invalid", HttpClient: &http.Client{Transport: transport}})
	must.NoError(t, err)
	c := &cli.Call{Streams: cli.Streams{Out: io.Discard, Err: io.Discard}, Ctx: t.Context(), Client: client}
	start := time.Now()
	err = Watch(c.Ctx, c, "", "/v1/x", func(done bool) bool { return done })
	return time.Since(start), err
}

func answer(body string) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("X-Nomad-Index", "7")
	_, _ = w.WriteString(body)
	return w.Result(), nil
}

func TestWatchGivesUpAfterTwoMinutes(t *testing.T) {
	for name, transport := range map[string]transportFunc{
		"refused": func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") },
		"silent": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				took, err := watchInMemory(t, transport)
				must.ErrorIs(t, err, errNoAnswer)
				must.Between(t, 2*time.Minute, took, 2*time.Minute+5*time.Second)
			})
		})
	}
}

func TestWatchOutlastsAnOutageLateInALongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		took, err := watchInMemory(t, func(r *http.Request) (*http.Response, error) {
			switch since := time.Since(start); {
			case since < time.Hour:
				time.Sleep(queryWaitTime)
				return answer("false")
			case since < time.Hour+110*time.Second:
				return nil, errors.New("connection refused")
			default:
				must.False(t, r.URL.Query().Has("index"))
				return answer("true")
			}
		})
		must.NoError(t, err)
		must.Less(t, time.Hour+110*time.Second+2*maxBackoff, took)
	})
}

func TestWatchDoesNotSpinOnAnAgentThatNeverBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		took, err := watchInMemory(t, func(*http.Request) (*http.Response, error) {
			if requests++; requests < 20 {
				return answer("false")
			}
			return answer("true")
		})
		must.NoError(t, err)
		must.Greater(t, 10*time.Second, took)
	})
}
