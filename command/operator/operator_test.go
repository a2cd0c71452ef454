package operator

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

func TestServerMembersWithAndWithoutALeader(t *testing.T) {
	f := newAgent(t)
	member := func(name, port string) *api.AgentMember {
		return &api.AgentMember{Name: name, Addr: "10.0.0.1", Port: 4648, Status: "alive", Tags: map[string]string{
			"rpc_addr": "10.0.0.1", "port": port, "raft_vsn": "3", "build": "1.11.3", "dc": "dc1", "region": "global",
		}}
	}
	f.On("GET /v1/agent/members", api.ServerMembers{Members: []*api.AgentMember{member("b.global", "2"), member("a.global", "1")}})
	f.On("GET /v1/status/leader", "10.0.0.1:2", clitest.HTTPStatus(500))
	must.Eq(t, `Name      Address   Port  Status  Leader  Raft Version  Build   Datacenter  Region
a.global  10.0.0.1  4648  alive   false   3             1.11.3  dc1         global
b.global  10.0.0.1  4648  alive   true    3             1.11.3  dc1         global
`, f.Run("server members").Is(t, 0).Out)
	f.Run("server-members").Is(t, 1, "b.global  10.0.0.1  4648  alive   false", "Error determining leaders")
}

func TestSetConfigChangesOnlyWhatIsGiven(t *testing.T) {
	f := newAgent(t)
	const autopilot, scheduler = " /v1/operator/autopilot/configuration", " /v1/operator/scheduler/configuration"
	f.On("GET"+autopilot, &api.AutopilotConfiguration{CleanupDeadServers: true, MaxTrailingLogs: 250, ModifyIndex: 7})
	f.On("PUT"+autopilot, true, false)
	f.Run("operator autopilot set-config -min-quorum=3").Is(t, 0, "Configuration updated!")
	sent := f.Received("PUT" + autopilot)[0]
	must.Eq(t, "7", sent.URL.Query().Get("cas"))
	must.StrContains(t, string(sent.Body), `"CleanupDeadServers":true,"MaxTrailingLogs":250,"MinQuorum":3`)
	f.Run("operator autopilot set-config -min-quorum=3").Is(t, 1, "try again")

	f.On("GET"+scheduler, api.SchedulerConfigurationResponse{SchedulerConfig: &api.SchedulerConfiguration{
		SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: true, PauseEvalBroker: true, ModifyIndex: 9,
	}})
	f.On("PUT"+scheduler, api.SchedulerSetConfigurationResponse{Updated: true})
	f.Run("operator scheduler set-config -check-index=8").Is(t, 1, "does not match current state value 9")
	f.Run("operator scheduler set-config -pause-eval-broker=false").Is(t, 0)
	body := string(f.Received("PUT" + scheduler)[0].Body)
	must.StrContains(t, body, `"SchedulerAlgorithm":"spread"`)
	must.StrContains(t, body, `"MemoryOversubscriptionEnabled":true,"RejectJobRegistration":false,"PauseEvalBroker":false`)
}

func TestAutopilotHealthShowsAnUnhealthyCluster(t *testing.T) {
	f := newAgent(t)
	f.On("GET /v1/operator/autopilot/health", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"Healthy":false,"Servers":[{"Name":"sick.global","LastContact":"3s"}]}`, http.StatusTooManyRequests)
	}), clitest.HTTPStatus(http.StatusTooManyRequests))
	f.Run("operator autopilot health").Is(t, 1, "Healthy: false", "sick.global")
	f.Run("operator autopilot health").Is(t, 1, "Too Many Requests")
}

func TestSnapshotSaveLeavesNothingAfterABadDownload(t *testing.T) {
	f, dir := newAgent(t), t.TempDir()
	f.On("GET /v1/operator/snapshot", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Digest", "sha-256=AAAA")
		_, _ = w.Write([]byte("state"))
	}))
	f.Run("operator snapshot save", filepath.Join(dir, "a.snap")).Is(t, 1, "checksum")
	left, err := os.ReadDir(dir)
	must.NoError(t, err)
	must.SliceEmpty(t, left)
	f.Run("operator snapshot save", dir).Is(t, 1, "already exists")
}

func TestOperatorAPI(t *testing.T) {
	f := newAgent(t)
	f.On("GET /v1/jobs", "listed")
	f.On("POST /v1/jobs", "registered")
	verbose := f.Run("operator api -verbose -token=secret -namespace=a -filter=x==1 v1/jobs?prefix=w").Is(t, 0, `"listed"`, "< HTTP/1.1 200 OK")
	must.StrNotContains(t, verbose.Err, "secret")
	sent := f.Received("GET /v1/jobs")[0]
	must.Eq(t, "filter=x%3D%3D1&namespace=a&prefix=w", sent.URL.RawQuery)
	must.Eq(t, "secret", sent.Header.Get("X-Nomad-Token"))

	f.Stdin = "{}"
	f.Run("operator api /v1/jobs").Is(t, 0, `"registered"`)
	must.Eq(t, "{}", string(f.Received("POST /v1/jobs")[0].Body))
	f.Run("operator api -dryrun -H", "A: it's", "/v1/jobs?a=1&b=2").Is(t, 0, `-H 'A: it'\''s'`, "--data-binary @-", "'"+f.URL+"/v1/jobs?a=1&b=2'")
	must.Len(t, 1, f.Received("POST /v1/jobs"))
}

func TestMonitorPrintsFrames(t *testing.T) {
	f := newAgent(t)
	f.On("GET /v1/agent/monitor", api.StreamFrame{Data: []byte("a line\n")}, clitest.HTTPStatus(400))
	must.Eq(t, "a line\n", f.Run("monitor -log-level=debug -server-id=leader").Is(t, 0).Out)
	must.Eq(t, "leader", f.Received("GET /v1/agent/monitor")[0].URL.Query().Get("server_id"))
	f.Run("monitor").Is(t, 1, "Error starting monitor")
}
