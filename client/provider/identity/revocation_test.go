package identity

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// ask has the task API answer with a token that is valid for a minute, about something that changes after a while.
func ask(target string, changesAfter time.Duration) (answer *httptest.ResponseRecorder, took time.Duration) {
	began := time.Now()
	handler := &taskAPI{&provide.Node{
		Servers: func(context.Context, *rpc.Invocation) (json.RawMessage, error) {
			if time.Since(began) > time.Minute {
				return nil, model.ErrDenied
			}
			return json.RawMessage("{}"), nil
		},
		API: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			retry.Sleep(r.Context(), changesAfter)
			_, _ = io.WriteString(w, "the secret")
		}),
	}}
	request, answer := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header.Set("X-Nomad-Token", "a.b.c")
	handler.ServeHTTP(answer, request)
	return answer, time.Since(began)
}

func TestRequestDoesNotOutlastItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, _ := ask("/v1/var/a?index=7", time.Minute/2)
		must.Eq(t, "the secret", answer.Body.String())

		for _, changesAfter := range []time.Duration{time.Minute + time.Millisecond, time.Hour} {
			answer, _ = ask("/v1/var/a?index=7", changesAfter)
			must.Eq(t, http.StatusForbidden, answer.Code)
			must.StrNotContains(t, answer.Body.String(), "the secret")
		}

		_, took := ask("/v1/event/stream", time.Hour)
		must.Eq(t, time.Minute+watchAfter, took)
	})
}
