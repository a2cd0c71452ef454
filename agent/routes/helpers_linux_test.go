package routes_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent"
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/rawexec"
	"github.com/drover/drover/client/keeper/keepertest"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/rpc"
)

const patience = time.Minute

var transport = &http.Transport{ExpectContinueTimeout: patience}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == jobspec.WorkerMode {
		os.Exit(jobspec.WorkerMain())
	}
	keepertest.Main(m)
}

// endpoint is the HTTP port of one agent.
type endpoint struct {
	*api.Client
	t   *testing.T
	url string
	// rpc is the address of a server's RPC port.
	rpc    string
	server *nomad.Server
	// secret goes with every call.
	secret string
}

func connect(t *testing.T, url string) *endpoint {
	c, err := api.NewClient(&api.Config{Address: url})
	must.NoError(t, err)
	t.Cleanup(c.Close)
	return &endpoint{Client: c, t: t, url: url}
}

func serve(t *testing.T, handler http.Handler) *endpoint {
	port := httptest.NewServer(handler)
	t.Cleanup(port.Close)
	t.Cleanup(port.CloseClientConnections)
	return connect(t, port.URL)
}

func devConfig(t *testing.T, flags ...string) *config.Config {
	settings, _, err := config.FromArgs(append(flags, "-dev"))
	must.NoError(t, err)
	settings.ACL.TokenMinExpirationTTL = time.Millisecond
	settings.HTTPAPIResponseHeaders = map[string]string{"X-Team": "blue"}
	return settings
}

// startServer runs a server-only agent.
func startServer(t *testing.T, flags ...string) *endpoint {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	settings := devConfig(t, flags...)
	settings.Advertise.RPC = listener.Addr().String()
	serverConfig := agent.ServerConfig(settings)
	serverConfig.Listener, serverConfig.Logger = listener, hclog.NewNullLogger()
	server, err := nomad.New(serverConfig)
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, server.Close()) })

	handler := agent.NewAPI(agent.Parts{Server: server, Config: settings, Logger: hclog.NewNullLogger()})
	server.Start(handler)
	e := serve(t, handler)
	e.rpc, e.server = settings.Advertise.RPC, server
	e.await("a leader", func() bool { return e.call("GET", "acl/token/self", "").status == http.StatusOK })
	return e
}

// addClient runs a client-only agent, and returns it with its node's ID.
func (e *endpoint) addClient(flags ...string) (*endpoint, string) {
	t := e.t
	var handler http.Handler
	wired := make(chan struct{})
	uplink := rpc.NewUplink([]string{e.rpc}, rpc.DialTCP, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-wired
		handler.ServeHTTP(w, r)
	}), hclog.NewNullLogger())
	t.Cleanup(uplink.Close)
	rawExec, err := rawexec.New(keepertest.Open(t, keepertest.Dir(t)), rawexec.Config{Enabled: true})
	must.NoError(t, err)
	node, err := client.New(client.Config{
		Dev: true, StateDir: t.TempDir(), AllocDir: t.TempDir(), Name: "node", NetworkInterface: "lo", CPUTotalCompute: 100000,
		// Nothing listens there, so the api module goes through the agent that it was given.
		HTTPAddr: "127.0.0.1:0",
		// A full disk must not make ended allocations vanish.
		GCDiskUsageThreshold: 100, GCInodeUsageThreshold: 100,
		Drivers: []driver.Driver{rawExec}, Servers: uplink.NodeService(),
	})
	must.NoError(t, err)
	t.Cleanup(func() {
		defer node.Shutdown()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must.NoError(t, node.DestroyAll(ctx))
	})
	handler = agent.NewAPI(agent.Parts{Client: node, Uplink: uplink, Config: devConfig(t, flags...), Logger: hclog.NewNullLogger()})
	close(wired)
	e.await("the node", func() bool {
		return e.call("GET", "client/metadata?node_id="+node.NodeID(), "").status == http.StatusOK
	})
	return serve(t, handler), node.NodeID()
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (e *endpoint) send(r *http.Request) answer {
	e.t.Helper()
	response, err := transport.RoundTrip(r)
	must.NoError(e.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must.NoError(e.t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (e *endpoint) request(method, path, body string) *http.Request {
	r, err := http.NewRequestWithContext(e.t.Context(), method, e.url+"/v1/"+path, strings.NewReader(body))
	must.NoError(e.t, err)
	if e.secret != "" {
		r.Header.Set("X-Nomad-Token", e.secret)
	}
	return r
}

func (e *endpoint) call(method, path, body string) answer {
	e.t.Helper()
	return e.send(e.request(method, path, body))
}

// ok returns the body of a call that must succeed.
func (e *endpoint) ok(method, path, body string) string {
	e.t.Helper()
	got := e.call(method, path, body)
	must.Eq(e.t, http.StatusOK, got.status, must.Sprintf("%s %s: %s", method, path, got.body))
	return got.body
}

func get[T any](e *endpoint, path string) (value T) {
	e.t.Helper()
	must.NoError(e.t, json.Unmarshal([]byte(e.ok("GET", path, "")), &value))
	return value
}

// object has the fields that tests read, of any kind of object.
type object struct {
	ID, Status, ClientStatus, WaitingFor string
	Released                             bool
}

func (e *endpoint) ids(path string) []string {
	e.t.Helper()
	var ids []string
	for _, item := range get[[]object](e, path) {
		ids = append(ids, item.ID)
	}
	return ids
}

func (e *endpoint) await(what string, done func() bool) {
	e.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		must.True(e.t, time.Now().Before(deadline), must.Sprint("timed out waiting for ", what))
	}
}

// awaitFirst returns the ID of the first item, once the list has one.
func (e *endpoint) awaitFirst(path string) string {
	e.t.Helper()
	var ids []string
	e.await(path, func() bool {
		ids = e.ids(path)
		return len(ids) > 0
	})
	return ids[0]
}

// jobFile has one group "g" with one task "t".
func jobFile(id, inJob, inGroup string) string {
	return fmt.Sprintf(`job %q {
  %s
  group "g" {
    %s
    task "t" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo hello; exec sleep 600"]
      }
    }
  }
}`, id, inJob, inGroup)
}

func (e *endpoint) registration(file string) string {
	e.t.Helper()
	parsed, err := jobspec.Parse([]byte(file), jobspec.Options{Filename: "job.hcl"})
	must.NoError(e.t, err)
	body, err := json.Marshal(api.JobRegisterRequest{Job: parsed.Job, Submission: parsed.Submission})
	must.NoError(e.t, err)
	return string(body)
}

func (e *endpoint) run(id, inJob, inGroup string) {
	e.t.Helper()
	e.ok("PUT", "jobs", e.registration(jobFile(id, inJob, inGroup)))
}
