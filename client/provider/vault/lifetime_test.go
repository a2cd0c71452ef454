package vault

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	vaultapi "github.com/hashicorp/vault/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// role is a Vault with one role, in virtual time.
type role struct {
	ttl, maxTTL time.Duration
	renewable   bool

	mu      sync.Mutex
	logins  []time.Time
	expires time.Time
	// faults are calls that came too late, or should not have come.
	faults []string
}

func (r *role) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.logins) > 0 && !time.Now().Before(r.expires) {
		r.faults = append(r.faults, "late: "+request.URL.Path)
	}
	if strings.HasSuffix(request.URL.Path, "/login") {
		r.logins = append(r.logins, time.Now())
	} else if !r.renewable || !strings.HasSuffix(request.URL.Path, "/renew-self") {
		r.faults = append(r.faults, request.URL.Path)
	}
	ttl := min(r.ttl, r.maxTTL-time.Since(r.logins[len(r.logins)-1])).Truncate(time.Second)
	r.expires = time.Now().Add(ttl)
	_ = json.NewEncoder(w).Encode(vaultapi.Secret{Auth: &vaultapi.SecretAuth{
		ClientToken: fmt.Sprint("token", len(r.logins)), LeaseDuration: int(ttl.Seconds()), Renewable: r.renewable,
	}})
}

func (r *role) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil {
			answer := httptest.NewRecorder()
			r.ServeHTTP(answer, request)
			_ = request.Body.Close()
			_ = answer.Result().Write(server)
		}
	}()
	return client, nil
}

func TestTokenIsUsedForMostOfItsLifeAndNeverRevoked(t *testing.T) {
	transport := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = transport })
	for name, r := range map[string]*role{
		"cannot be extended": {ttl: 40 * time.Second, maxTTL: 40 * time.Second, renewable: true},
		"has a maximum":      {ttl: 40 * time.Second, maxTTL: 100 * time.Second, renewable: true},
		"batch":              {ttl: 40 * time.Second, maxTTL: 40 * time.Second},
	} {
		http.DefaultTransport = &http.Transport{DialContext: r.dial}
		synctest.Test(t, func(t *testing.T) {
			job := &api.Job{ID: new("job"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "web", Vault: &api.Vault{}}}}}}
			job.Canonicalize()
			alloc := &justStarted{dir: allocdir.Dir(t.TempDir()), view: provide.View{Alloc: &model.Allocation{GroupName: "g", Job: &model.Job{Spec: job}}}}
			must.NoError(t, alloc.dir.MakeTask("web"))
			sign := func(context.Context, *rpc.Invocation) (json.RawMessage, error) { return json.RawMessage("{}"), nil }
			provision := (&server{
				Config: Config{Enabled: true, Endpoint: provide.Endpoint{Address: "http://vault.test"}},
				node:   &provide.Node{Logger: hclog.NewNullLogger(), Servers: sign},
			}).provision(alloc)

			ctx, cancel := context.WithTimeout(t.Context(), 3*r.maxTTL)
			defer cancel()
			must.NoError(t, provision.Prepare(ctx, "web"))
			provision.Run(ctx)
			must.NoError(t, provision.Release(t.Context()))
		})
		must.SliceEmpty(t, r.faults, must.Sprint(name))
		must.Len(t, 4, r.logins, must.Sprint(name))
		for i, next := range r.logins[1:] {
			must.Between(t, r.maxTTL-7*time.Second, next.Sub(r.logins[i]), r.maxTTL-4*time.Second, must.Sprint(name))
		}
	}
}
