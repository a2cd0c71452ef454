package template

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
)

func TestAgentsEnvironmentIsNotUsed(t *testing.T) {
	decoy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the environment's address was used") }))
	defer decoy.Close()
	for _, name := range []string{"CONSUL_HTTP_ADDR", "VAULT_ADDR", "VAULT_AGENT_ADDR"} {
		t.Setenv(name, decoy.URL)
	}
	for _, name := range []string{"CONSUL_HTTP_TOKEN", "CONSUL_HTTP_AUTH", "VAULT_TOKEN", "VAULT_NAMESPACE"} {
		t.Setenv(name, "agent")
	}
	requests := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprint(r.URL, r.Header)
		http.Error(w, "no", http.StatusForbidden)
	}))
	defer server.Close()

	for _, q := range []query{{"key", []string{"a"}}, {"secret", []string{"a"}}} {
		for _, token := range []string{"", "granted"} {
			w := &watch{engine: &engine{}, query: q, origin: q.origin()}
			must.ErrorContains(t, w.follow(context.Background()), "the task has no")
			w.endpoint = &provide.Endpoint{Address: server.URL, Token: token}
			must.ErrorContains(t, w.follow(context.Background()), "403")
			must.Positive(t, len(requests))
			for len(requests) > 0 {
				request := <-requests
				must.StrContains(t, request, token)
				must.StrNotContains(t, request, "agent")
				must.StrNotContains(t, request, "Authorization")
			}
		}
	}
}
