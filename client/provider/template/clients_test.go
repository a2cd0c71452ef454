package template

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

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

// firstNews follows a query on a server, and returns what it tells first.
func firstNews(t *testing.T, q query, count int, server http.HandlerFunc) (finishDelivery []sourceUpdate) {
	peer := httptest.NewServer(server)
	t.Cleanup(peer.Close)
	all := make(chan sourceUpdate)
	w := &watch{engine: &engine{}, query: q, origin: q.origin(), updates: all, endpoint: &provide.Endpoint{Address: peer.URL, Token: "t"}}
	w.MaxStale = time.Hour
	go func() { w.failed(t.Context(), w.follow(t.Context())) }()
	for range count {
		finishDelivery = append(finishDelivery, <-all)
	}
	return finishDelivery
}

func TestVaultThatUnsealsBetweenTwoRequests(t *testing.T) {
	finishDelivery := firstNews(t, query{"secret", []string{"secret/app"}}, 1, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/mounts/") {
			http.Error(w, "sealed", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, `{"data": {"from": "the wrong path"}}`)
	})
	must.ErrorContains(t, finishDelivery[0].err, "the kind of its mount: 503")
}

func TestLaggingServerIsNotBelieved(t *testing.T) {
	finishDelivery := firstNews(t, query{"key", []string{"a"}}, 2, func(w http.ResponseWriter, r *http.Request) {
		index, value := "9", "new"
		if r.URL.Query().Has("stale") {
			index, value = "5", "old"
		}
		w.Header().Set("X-Consul-Index", index)
		w.Header().Set("X-Consul-LastContact", "0")
		fmt.Fprintf(w, `[{"Key": "a", "Value": %q}]`, base64.StdEncoding.EncodeToString([]byte(value)))
	})
	for _, n := range finishDelivery {
		must.NoError(t, n.err)
		must.Eq(t, "new", n.found.text())
	}
}
