package services

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// strays counts the connections to a port that nothing should call.
type strays struct {
	port  int
	calls atomic.Int64
}

func listenForStrays(t *testing.T) *strays {
	s := &strays{port: harness.Port()}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.port))
	must.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.calls.Add(1)
			conn.Close()
		}
	}()
	return s
}

// withoutLeader stands before Consul, and fails logins while down is set.
func withoutLeader(t *testing.T, consul *peer.Consul, down *atomic.Bool) (address string) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Address})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() && r.URL.Path == "/v1/acl/login" {
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func TestWorkloadsLogInAndOut(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsulForLogin(t)
	_, _, err := consul.ACL().PolicyCreate(&consulapi.ACLPolicy{
		Name: "agent", Rules: `agent_prefix "" { policy = "read" }  node_prefix "" { policy = "read" }  service_prefix "" { policy = "read" }`,
	}, nil)
	must.NoError(t, err)
	// The agent's own token can neither register a service nor read a key.
	agentToken, _, err := consul.ACL().TokenCreate(&consulapi.ACLToken{Policies: []*consulapi.ACLTokenPolicyLink{{Name: "agent"}}}, nil)
	must.NoError(t, err)
	_, err = consul.KV().Put(&consulapi.KVPair{Key: "greeting", Value: []byte("hello")}, nil)
	must.NoError(t, err)
	var down atomic.Bool
	c := withConsul(t, consul, durable, fmt.Sprintf(`
		address = %q
		token = %q
		service_auth_method = "services"
		service_identity { aud = ["for-services"], ttl = "1h" }
		task_identity { aud = ["for-tasks"], ttl = "1h" }`, withoutLeader(t, consul, &down), agentToken.SecretID))
	consul.Trust(c.Cluster, "services", "for-services")
	consul.Trust(c.Cluster, "nomad-workloads", "for-tasks")

	down.Store(true)
	job := web{provider: "consul", service: httpCheck(""), task: `template {
		data = "{{ key \"greeting\" }}"
		destination = "local/out"
	}`}
	run := c.Spawn("job", "run", c.JobFile(job.text(c.Cluster)))
	c.Await("the reason for the wait", func() bool {
		return strings.Contains(c.Run("job", "status", "web").Stdout, `a Consul token for task "web"`)
	})
	down.Store(false)
	must.Zero(t, run.Wait().Code)
	c.awaitListed(1)
	alloc := c.onlyAlloc(t)

	c.Agents[0].Restart()
	c.AwaitReady()
	c.Await("a restart", func() bool { return c.Run("alloc", "restart", alloc).Code == 0 })
	var seen []string
	c.Await("the task to be back", func() bool {
		seen = strings.Fields(c.Run("alloc", "exec", alloc, "/bin/sh", "-c", `cat local/out; echo " $CONSUL_TOKEN"; cat secrets/consul_token`).Stdout)
		return len(seen) == 3
	})
	must.Eq(t, []string{"hello", seen[1], seen[1]}, seen)
	_, _, err = consul.KV().Get("greeting", &consulapi.QueryOptions{Token: seen[1]})
	must.NoError(t, err)
	c.awaitListed(1)
	var logins []string
	for _, token := range consul.Logins() {
		for _, service := range token.ServiceIdentities {
			logins = append(logins, token.AuthMethod+" "+service.ServiceName)
		}
		for _, role := range token.Roles {
			logins = append(logins, token.AuthMethod+" "+role.Name)
		}
	}
	must.SliceContainsAll(t, []string{"services web", "nomad-workloads nomad-workloads-tasks"}, logins)

	c.MustRun("job", "stop", "web")
	c.Await("the logouts", func() bool { return len(consul.Logins()) == 0 })
	c.awaitListed(0)
	must.StrNotContains(t, c.Agents[0].Log(), seen[1])

	c.Submit(harness.OneTask("stranger", "batch", "", "identity {\nname = \"consul_default\"\naud = [\"other\"]\nttl = \"1h\"\n}\n"+harness.ShellTask("true")))
	events := c.MustRun("alloc", "status", c.AwaitAllocs(1, "stranger", "failed")[0].ID).Stdout
	must.StrContains(t, events, "audience")
}

// The agent's token could read the key, and the node has not seen Consul.
func TestATaskUsesAndKeepsATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsulForLogin(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: fmt.Sprintf(`consul {
		address = %q
		token = %q
		task_identity { aud = ["for-tasks"], ttl = "1h" }
	}`, consul.Address, peer.ConsulRootToken)})
	consul.Trust(c, "nomad-workloads", "for-tasks")
	run := func(job, data string) (token func() string) {
		c.Submit(harness.OneTask(job, "service", "", fmt.Sprintf("template {\ndestination = \"local/out\"\ndata = %q\n}\n", data)+c.Probe(harness.Probe{Name: job})))
		file := filepath.Join(c.Server().DataDir(), "alloc", c.AwaitEvent(job, harness.Started).Alloc, "main", "secrets", "consul_token")
		return func() string {
			text, _ := os.ReadFile(file)
			return string(text)
		}
	}
	must.Eq(t, "", run("plain", `service: {{ env "key" }}`)())
	token := run("reader", `{{ keyOrDefault "a" "b" }}`)
	first := token()
	must.NotEq(t, "", first)

	// A running task's token is looked at now and then, and before each start.
	consul.DeleteLogins()
	c.MustRun("alloc", "restart", c.AwaitAllocs(1, "reader", "running")[0].ID)
	c.AwaitEvents(2, "reader", harness.Started)
	must.NotEq(t, first, token())
	_, _, err := consul.KV().Get("a", &consulapi.QueryOptions{Token: token()})
	must.NoError(t, err)
}
