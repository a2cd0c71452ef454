package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"
)

func TestAPanicIsAnError(t *testing.T) {
	table := []Route{Get("x", ThisAgent, Permission{Scope: ScopeAnyone}, func(*Request) (any, error) { panic("oops") })}
	w := httptest.NewRecorder()
	New(Config{Routes: table, Logger: hclog.NewNullLogger()}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/x", nil))
	must.Eq(t, http.StatusInternalServerError, w.Code)
	must.Eq(t, "internal error: oops", w.Body.String())
}
