package consul

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// cluster is a Consul in virtual time, whose followers learn of a token after a lag. Its clock is an hour behind.
type cluster struct {
	mu        sync.Mutex
	lag, life time.Duration
	down      bool
	// fault is what a login is answered, with the status 500.
	fault   string
	logins  int
	created map[string]time.Time
}

func (c *cluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := httptest.NewRecorder()
	w.Header().Set("X-Consul-Index", "1")
	w.Header().Set("X-Consul-LastContact", "0")
	token := consulapi.ACLToken{CreateTime: time.Now().Add(-time.Hour)}
	switch created, exists := c.created[r.Header.Get("X-Consul-Token")]; {
	case c.down:
		http.Error(w, "No cluster leader", http.StatusInternalServerError)
	case c.fault != "":
		http.Error(w, c.fault, http.StatusInternalServerError)
	case r.URL.Path == "/v1/acl/login":
		c.logins++
		token.SecretID = fmt.Sprint("token", c.logins)
		if c.created[token.SecretID] = time.Now(); c.life > 0 {
			token.ExpirationTime = new(token.CreateTime.Add(c.life))
		}
	case !exists || r.URL.Query().Has("stale") && time.Since(created) < c.lag:
		http.Error(w, "ACL not found", http.StatusForbidden)
	}
	err := json.NewEncoder(w).Encode(token)
	return w.Result(), err
}

// webAlloc is an allocation with a running task "web" that asks for a token.
type webAlloc struct {
	provide.Alloc
	dir  allocdir.Dir
	view provide.View

	mu    sync.Mutex
	saved []byte
}

func (a *webAlloc) Look() provide.View                  { return a.view }
func (a *webAlloc) Dir() allocdir.Dir                   { return a.dir }
func (a *webAlloc) Grant(string, string, provide.Grant) {}
func (a *webAlloc) WaitFor(string, string)              {}

func (a *webAlloc) Save(_ string, value any) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.saved, err = json.Marshal(value)
	return err
}

func (a *webAlloc) Load(_ string, value any) (bool, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return true, json.Unmarshal(a.saved, value)
}

func (c *cluster) provision(t *testing.T) (*Client, *webAlloc, *provide.Provision) {
	c.created = map[string]time.Time{}
	consul, err := consulapi.NewClient(&consulapi.Config{Address: "consul.test", HttpClient: &http.Client{Transport: c}})
	must.NoError(t, err)
	client, err := NewClient(&Agent{api: consul, timeout: time.Second, logger: hclog.NewNullLogger()}, &provide.Node{
		Logger:  hclog.NewNullLogger(),
		Facts:   func() *model.NodeFacts { return new(model.NodeFacts) },
		Servers: func(context.Context, *rpc.Invocation) (json.RawMessage, error) { return json.RawMessage("{}"), nil },
	}, Options{})
	must.NoError(t, err)
	job := &api.Job{TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "web", Consul: new(api.Consul)}}}}}
	alloc := &webAlloc{dir: allocdir.Dir(t.TempDir()), saved: []byte("null"), view: provide.View{
		Alloc: &model.Allocation{GroupName: "g", Job: &model.Job{Spec: job}},
		Tasks: map[string]provide.TaskView{"web": {Phase: lifecycle.Running}},
	}}
	must.NoError(t, alloc.dir.MakeTask("web"))
	return client, alloc, client.provisionFor(alloc)
}

// start prepares the task and keeps its token until the test ends. token reads the task's file.
func (c *cluster) start(t *testing.T) (client *Client, token func() string) {
	client, alloc, provision := c.provision(t)
	must.NoError(t, provision.Prepare(t.Context(), "web"))
	go provision.Run(t.Context())
	return client, func() string {
		synctest.Wait()
		text, err := os.ReadFile(alloc.dir.Path("web", allocdir.Secrets, "consul_token"))
		must.NoError(t, err)
		return string(text)
	}
}

func TestTaskWaitsForItsTokenToReachTheAgent(t *testing.T) {
	for _, lag := range []time.Duration{0, 100 * time.Millisecond, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, token := (&cluster{lag: lag}).start(t)
			must.Between(t, lag, time.Since(began), 3*lag)
			must.Eq(t, "token1", token())
		})
	}
}

func TestOnlyADeletedTokenIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := new(cluster)
		client, token := c.start(t)
		// A service keeps watch in this way.
		ended := make(chan struct{})
		go func() {
			client.AwaitEnd(t.Context(), Token{Secret: "token1"})
			close(ended)
		}()
		for _, trouble := range []func(){func() { c.down = true }, func() { c.down, c.lag = false, time.Hour }} {
			c.change(trouble)
			time.Sleep(2 * TokenLag)
			must.Eq(t, "token1", token())
		}
		select {
		case <-ended:
			t.Fatal("a token that exists was given up")
		default:
		}

		c.change(func() { c.lag, c.created = 0, map[string]time.Time{} })
		time.Sleep(idlePause)
		must.Eq(t, "token2", token())
		<-ended
	})
}

func TestExpiringTokenIsUsedForMostOfItsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, token := (&cluster{life: time.Minute}).start(t)
		time.Sleep(54 * time.Second)
		must.Eq(t, "token1", token())
		time.Sleep(2 * time.Second)
		must.Eq(t, "token2", token())
	})
}

func TestOnlyAnOutageKeepsALoginWaiting(t *testing.T) {
	const outage = time.Hour
	for fault, patience := range map[string]time.Duration{
		"error verifying token: failed to verify id token signature":    keysLag,
		"no known key successfully validated the token signature":       keysLag,
		`computed "service" bind name for bind target is invalid: "A."`: 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &cluster{down: true, fault: fault}
			time.AfterFunc(outage, func() { c.change(func() { c.down = false }) })
			_, _, provision := c.provision(t)
			ctx, cancel := context.WithTimeout(t.Context(), 2*outage)
			defer cancel()
			began := time.Now()
			must.ErrorContains(t, provision.Prepare(ctx, "web"), fault)
			must.Between(t, patience-2*busyPause, time.Since(began)-outage, patience+2*busyPause)
		})
	}
}
