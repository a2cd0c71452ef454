package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestUnderAServiceManager(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	socket, err := net.ListenPacket("unixgram", dir+"/notify")
	must.NoError(t, err)
	defer socket.Close()
	must.NoError(t, socket.SetReadDeadline(time.Now().Add(2*time.Minute)))
	told := func() string {
		buffer := make([]byte, 256)
		n, _, err := socket.ReadFrom(buffer)
		must.NoError(t, err)
		return string(buffer[:n])
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return string(text)
	}

	c := harness.New(t, harness.Layout{Dev: true})
	agent := c.Servers()[0]
	settings := fmt.Sprintf("log_json = true\nlog_file = %q\nsentinel { a = 1 }\n", dir+"/")
	agent.AddConfig(settings + `log_level = "info"`)
	agent.Env = []string{"NOTIFY_SOCKET=" + dir + "/notify"}
	agent.Start()
	must.Eq(t, "READY=1", told())
	c.Submit(harness.OneTask("env", "batch", "", harness.ShellTask("env > "+dir+"/env")))
	c.AwaitAllocs(1, "env", api.AllocClientStatusComplete)
	must.StrContains(t, read("env"), "NOMAD_ALLOC_ID=")
	must.StrNotContains(t, read("env"), "NOTIFY_SOCKET")

	must.NoError(t, os.Rename(dir+"/nomad.log", dir+"/old.log"))
	files, err := filepath.Glob(agent.Dir + "/config*.hcl")
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(files[len(files)-1], []byte(settings+`log_level = "debug"`), 0o600))
	agent.Signal(syscall.SIGHUP)
	must.StrHasPrefix(t, "RELOADING=1\nMONOTONIC_USEC=", told())
	must.Eq(t, "READY=1", told())
	fetch(t, agent, "/v1/regions")
	c.Await("a debug record in the new file", func() bool { return strings.Contains(read("nomad.log"), "request complete") })
	agent.Stop()
	must.Eq(t, "STOPPING=1", told())

	must.StrNotContains(t, read("old.log"), "request complete")
	must.StrContains(t, read("old.log"), "sentinel: has no effect")
	must.Eq(t, agent.Log(), read("old.log")+read("nomad.log"))
	for line := range strings.Lines(agent.Log()) {
		must.True(t, json.Valid([]byte(line)), must.Sprint(line))
	}
}

// The client has debugging and Prometheus on, and the server has the defaults.
func TestMonitoringIsOffUntilItIsAskedFor(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{
		Servers: 1, Clients: 1, ServerConfig: `server { min_heartbeat_ttl = "1s" }`,
		ClientConfig: "enable_debug = true\ntelemetry { prometheus_metrics = true, use_node_name = true }",
	})
	server, client := c.Server(), c.Clients()[0]
	node := client.AwaitNode(api.NodeStatusReady).ID
	for _, each := range []struct {
		agent  *harness.Agent
		path   string
		status int
		says   string
	}{
		{server, "/v1/metrics", http.StatusOK, "nomad.nomad.heartbeat.active"},
		{server, "/v1/metrics?format=prometheus", http.StatusUnsupportedMediaType, "Prometheus is not enabled"},
		{server, "/v1/metrics?format=xml", http.StatusBadRequest, `Invalid format "xml"`},
		{server, "/v1/agent/pprof/heap", http.StatusForbidden, "enable_debug"},
		{server, "/v1/agent/host", http.StatusForbidden, "enable_debug"},
		{server, "/debug/pprof/heap", http.StatusNotFound, "enable_debug"},
		{client, "/v1/agent/pprof/heap?server_id=leader", http.StatusForbidden, "enable_debug"},
		{server, "/v1/agent/pprof/cmdline?node_id=" + node, http.StatusOK, client.Dir},
		{server, "/v1/agent/pprof/goroutine?debug=1&seconds=5&node_id=" + node, http.StatusOK, "drover/client.(*Client)"},
		{client, "/v1/agent/pprof/trace", http.StatusOK, " trace\x00"},
		{client, "/v1/agent/pprof/profile?seconds=601", http.StatusBadRequest, "from 0 to 600"},
		{client, "/v1/agent/pprof/nothing", http.StatusNotFound, "nothing"},
		{client, "/debug/pprof/", http.StatusOK, "Types of profiles"},
		{client, "/debug/pprof/heap?debug=1&gc=1", http.StatusOK, "heap profile"},
	} {
		status, body := fetch(t, each.agent, each.path)
		test.Eq(t, each.status, status, test.Sprint(each.path))
		test.True(t, strings.Contains(body, each.says), test.Sprintf("%s: %.200q", each.path, body))
	}
	host, err := server.API().Agent().Host("", node, nil)
	must.NoError(t, err)
	must.Eq(t, node, host.AgentID)
	must.StrContains(t, host.HostData.OS, "Linux")
	must.Eq(t, "127.0.0.1", host.HostData.Network[0]["address"])

	got := scrape(t, client)
	must.Positive(t, got.sum("nomad_client_unallocated_cpu", client.Name))
	must.MapNotContainsKey(t, got, "nomad_client_host_memory_total")
	c.MustRun("node", "eligibility", "-disable", node)
	c.Await("the label to follow", func() bool { return scrape(t, client).sum("nomad_client_unallocated_cpu", "ineligible") > 0 })
}

func TestProfilesNeedAgentWrite(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1, Config: `acl { enabled = true }`})
	agent := c.Servers()[0]
	agent.Start()
	var root *api.ACLToken
	c.Await("the first token", func() bool {
		root, _, _ = agent.API().ACLTokens().Bootstrap(nil)
		return root != nil
	})
	for policy, profiles := range map[string]bool{"read": false, "write": true} {
		asRoot := &api.WriteOptions{AuthToken: root.SecretID}
		_, err := agent.API().ACLPolicies().Upsert(&api.ACLPolicy{Name: policy, Rules: `agent { policy = "` + policy + `" }`}, asRoot)
		must.NoError(t, err)
		token, _, err := agent.API().ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{policy}}, asRoot)
		must.NoError(t, err)
		_, err = agent.API().Agent().Lookup("heap", api.PprofOptions{}, &api.QueryOptions{AuthToken: token.SecretID})
		must.Eq(t, profiles, err == nil, must.Sprint(policy, err))
		_, err = agent.API().Agent().Host("", "", &api.QueryOptions{AuthToken: token.SecretID})
		must.NoError(t, err)
	}
	for path, want := range map[string]int{"/v1/agent/host": http.StatusForbidden, "/v1/agent/pprof/heap": http.StatusForbidden, "/v1/metrics": http.StatusOK} {
		status, _ := fetch(t, agent, path)
		test.Eq(t, want, status, test.Sprint(path))
	}
}
