package services

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// laggingAgent stands before Consul. While lags is set, it knows no token that a login gave.
type laggingAgent struct {
	url  string
	lags atomic.Bool
	// early counts the uses of an unknown token, which a real agent would remember as unknown.
	early atomic.Int64
}

func startLaggingAgent(t *testing.T, consul *peer.Consul) *laggingAgent {
	a := new(laggingAgent)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Address})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("X-Consul-Token"); !a.lags.Load() || token == "" || token == peer.ConsulRootToken {
			proxy.ServeHTTP(w, r)
			return
		}
		if r.URL.Path != "/v1/acl/token/self" {
			a.early.Add(1)
		}
		http.Error(w, "ACL not found", http.StatusForbidden)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	a.url = server.URL
	return a
}

func TestANewTokenIsNotUsedBeforeTheAgentKnowsIt(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsulForLogin(t)
	agent := startLaggingAgent(t, consul)
	c := withConsul(t, consul, durable, fmt.Sprintf(`
		address = %q
		token = %q
		service_auth_method = "services"
		service_identity { aud = ["for-services"], ttl = "1h" }
		task_identity { aud = ["for-tasks"], ttl = "1h" }`, agent.url, peer.ConsulRootToken))
	consul.Trust(c.Cluster, "services", "for-services")
	consul.Trust(c.Cluster, "nomad-workloads", "for-tasks")

	agent.lags.Store(true)
	c.Submit(web{provider: "consul"}.text(c.Cluster))
	c.Submit(harness.OneTask("reader", "service", "", `template {
		data = "{{ keyOrDefault \"a\" \"b\" }}"
		destination = "local/out"
	}
	`+c.Probe(harness.Probe{Name: "reader"})))
	c.Await("the reason for the wait", func() bool {
		return strings.Contains(c.Run("job", "status", "reader").Stdout, "the new token has not reached the Consul agent yet")
	})
	c.Await("the service's login", func() bool { return len(consul.Logins()) == 2 })
	c.AwaitAllocs(1, "reader", "pending")
	must.SliceEmpty(t, c.list("web"))

	agent.lags.Store(false)
	c.AwaitEvent("reader", harness.Started)
	c.awaitListed(1)
	must.Zero(t, agent.early.Load())
	must.Len(t, 2, consul.Logins())
}
