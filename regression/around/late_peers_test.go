package around

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestConsulAndVaultThatComeUpLateAreFound(t *testing.T) {
	t.Parallel()
	answers := map[string]string{"/v1/agent/self": `{"Config": {"Version": "1.20.0"}}`, "/v1/sys/seal-status": `{"version": "1.19.0"}`}
	asked := map[string]*atomic.Bool{"/v1/agent/self": {}, "/v1/sys/seal-status": {}}
	var up atomic.Bool
	peers := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := answers[r.URL.Path]; answer != "" && up.Load() {
			fmt.Fprint(w, answer)
			return
		} else if answer != "" {
			asked[r.URL.Path].Store(true)
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(peers.Close)
	c := harness.Start(t, harness.Layout{Dev: true, Config: fmt.Sprintf(`consul { address = %q }
		vault {
			enabled = true
			address = %q
		}
		client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" } }`, peers.Listener.Addr(), peers.URL)})
	id := c.Server().AwaitNode(api.NodeStatusReady).ID
	versions := func() string {
		node, _, err := c.API().Nodes().Info(id, nil)
		must.NoError(t, err)
		return node.Attributes["consul.version"] + " " + node.Attributes["vault.version"]
	}
	for path, was := range asked {
		c.Await("a failed request for "+path, was.Load)
	}
	must.Eq(t, " ", versions())
	up.Store(true)
	c.Await("both versions", func() bool { return versions() == "1.20.0 1.19.0" })
}
