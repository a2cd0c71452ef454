package services

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// jwtLogin stands before a Consul that is too old for JWT auth methods. It
// answers login and logout as consul/api calls them, with real tokens: one that
// may register the service in the claims, or for a task one that may read keys.
type jwtLogin struct {
	consul *peer.Consul
	down   atomic.Bool
	// life, if set, is how long it says that its tokens last.
	life time.Duration

	mu sync.Mutex
	// logins holds "method audience workload", and live the accessors of tokens by their secret.
	logins []string
	live   map[string]string
}

func (j *jwtLogin) start(t *testing.T) (address string) {
	j.live = map[string]string{}
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: j.consul.Address}))
	answer := func(serve func(*http.Request) (any, error)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			j.mu.Lock()
			defer j.mu.Unlock()
			if j.down.Load() {
				http.Error(w, "No cluster leader", http.StatusInternalServerError)
			} else if body, err := serve(r); err != nil {
				http.Error(w, err.Error(), http.StatusForbidden)
			} else {
				_ = json.NewEncoder(w).Encode(body)
			}
		}
	}
	mux.Handle("POST /v1/acl/login", answer(j.login))
	mux.Handle("POST /v1/acl/logout", answer(j.logout))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func (j *jwtLogin) login(r *http.Request) (any, error) {
	var params consulapi.ACLLoginParams
	if err := json.NewDecoder(r.Body).Decode(&params); err != nil {
		return nil, err
	}
	var claims struct {
		Audience json.RawMessage `json:"aud"`
		Service  string          `json:"nomad_service"`
		Task     string          `json:"nomad_task"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(params.BearerToken+".", ".")[1])
	if err != nil {
		return nil, err
	} else if err := json.Unmarshal(payload, &claims); err != nil {
		return nil, err
	}
	wanted := &consulapi.ACLToken{Policies: []*consulapi.ACLTokenPolicyLink{{Name: "keys"}}}
	if claims.Service != "" {
		wanted = &consulapi.ACLToken{ServiceIdentities: []*consulapi.ACLServiceIdentity{{ServiceName: claims.Service}}}
	}
	token, _, err := j.consul.ACL().TokenCreate(wanted, nil)
	if err == nil {
		if j.life > 0 {
			token.ExpirationTime = new(time.Now().Add(j.life))
		}
		j.live[token.SecretID] = token.AccessorID
		j.logins = append(j.logins, params.AuthMethod+" "+strings.Trim(string(claims.Audience), `[]"`)+" "+claims.Service+claims.Task)
	}
	return token, err
}

func (j *jwtLogin) logout(r *http.Request) (any, error) {
	secret := r.Header.Get("X-Consul-Token")
	_, err := j.consul.ACL().TokenDelete(j.live[secret], nil)
	delete(j.live, secret)
	return true, err
}

func (j *jwtLogin) state() (logins []string, live int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.logins, len(j.live)
}

func TestWorkloadsLogInAndOut(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, peer.ConsulACLs)
	for name, rules := range map[string]string{
		"keys":  `key_prefix "" { policy = "read" }`,
		"agent": `agent_prefix "" { policy = "read" }  node_prefix "" { policy = "read" }  service_prefix "" { policy = "read" }`,
	} {
		_, _, err := consul.ACL().PolicyCreate(&consulapi.ACLPolicy{Name: name, Rules: rules}, nil)
		must.NoError(t, err)
	}
	// The agent's own token can neither register a service nor read a key.
	agentToken, _, err := consul.ACL().TokenCreate(&consulapi.ACLToken{Policies: []*consulapi.ACLTokenPolicyLink{{Name: "agent"}}}, nil)
	must.NoError(t, err)
	_, err = consul.KV().Put(&consulapi.KVPair{Key: "greeting", Value: []byte("hello")}, nil)
	must.NoError(t, err)
	front := &jwtLogin{consul: consul}
	c := withConsul(t, consul, durable, fmt.Sprintf(`
		address = %q
		token = %q
		service_auth_method = "services"
		service_identity { aud = ["for-services"], ttl = "1h" }
		task_identity { aud = ["for-tasks"], ttl = "1h" }`, front.start(t), agentToken.SecretID))

	front.down.Store(true)
	job := web{provider: "consul", service: httpCheck(""), task: `template {
		data = "{{ key \"greeting\" }}"
		destination = "local/out"
	}`}
	run := c.Spawn("job", "run", c.JobFile(job.text(c.Cluster)))
	c.Await("the reason for the wait", func() bool {
		return strings.Contains(c.Run("job", "status", "web").Stdout, `a Consul token for task "web"`)
	})
	front.down.Store(false)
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
	logins, _ := front.state()
	must.SliceContainsAll(t, []string{"services for-services web", "nomad-workloads for-tasks web"}, logins)

	c.MustRun("job", "stop", "web")
	_, live := front.state()
	must.Zero(t, live)
	c.awaitListed(0)
	must.StrNotContains(t, c.Agents[0].Log(), seen[1])
}

// The agent's token could read the key, and the node has not seen Consul.
func TestATaskUsesAndKeepsATokenOfItsOwn(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, peer.ConsulACLs)
	_, _, err := consul.ACL().PolicyCreate(&consulapi.ACLPolicy{Name: "keys", Rules: `key_prefix "" { policy = "read" }`}, nil)
	must.NoError(t, err)
	front := &jwtLogin{consul: consul, life: 6 * time.Second}
	c := harness.Start(t, harness.Layout{Combined: 1, Config: fmt.Sprintf(`consul {
		address = %q
		token = %q
		task_identity { aud = ["for-tasks"], ttl = "1h" }
	}`, front.start(t), peer.ConsulRootToken)})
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
	c.Await("the next token", func() bool { return token() != first })
	_, _, err = consul.KV().Get("a", &consulapi.QueryOptions{Token: token()})
	must.NoError(t, err)
	must.Len(t, 1, c.Journal().Find("reader", harness.Started))
}
