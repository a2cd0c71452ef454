package command

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestServerMembersWithAndWithoutALeader(t *testing.T) {
	f := newFakeAgent(t)
	member := func(name, port string) *api.AgentMember {
		return &api.AgentMember{Name: name, Addr: "10.0.0.1", Port: 4648, Status: "alive", Tags: map[string]string{
			"rpc_addr": "10.0.0.1", "port": port, "raft_vsn": "3", "build": "1.11.3", "dc": "dc1", "region": "global",
		}}
	}
	f.on("GET /v1/agent/members", api.ServerMembers{Members: []*api.AgentMember{member("b.global", "2"), member("a.global", "1")}})
	f.on("GET /v1/status/leader", "10.0.0.1:2", httpStatus(500))
	must.Eq(t, `Name      Address   Port  Status  Leader  Raft Version  Build   Datacenter  Region
a.global  10.0.0.1  4648  alive   false   3             1.11.3  dc1         global
b.global  10.0.0.1  4648  alive   true    3             1.11.3  dc1         global
`, f.run("server members").is(t, 0).out)
	f.run("server-members").is(t, 1, "b.global  10.0.0.1  4648  alive   false", "Error determining leaders")
}

func TestSetConfigChangesOnlyWhatIsGiven(t *testing.T) {
	f := newFakeAgent(t)
	const autopilot, scheduler = " /v1/operator/autopilot/configuration", " /v1/operator/scheduler/configuration"
	f.on("GET"+autopilot, &api.AutopilotConfiguration{CleanupDeadServers: true, MaxTrailingLogs: 250, ModifyIndex: 7})
	f.on("PUT"+autopilot, true, false)
	f.run("operator autopilot set-config -min-quorum=3").is(t, 0, "Configuration updated!")
	sent := f.received("PUT" + autopilot)[0]
	must.Eq(t, "7", sent.URL.Query().Get("cas"))
	must.StrContains(t, string(sent.body), `"CleanupDeadServers":true,"MaxTrailingLogs":250,"MinQuorum":3`)
	f.run("operator autopilot set-config -min-quorum=3").is(t, 1, "try again")

	f.on("GET"+scheduler, api.SchedulerConfigurationResponse{SchedulerConfig: &api.SchedulerConfiguration{
		SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: true, PauseEvalBroker: true, ModifyIndex: 9,
	}})
	f.on("PUT"+scheduler, api.SchedulerSetConfigurationResponse{Updated: true})
	f.run("operator scheduler set-config -check-index=8").is(t, 1, "does not match current state value 9")
	f.run("operator scheduler set-config -pause-eval-broker=false").is(t, 0)
	body := string(f.received("PUT" + scheduler)[0].body)
	must.StrContains(t, body, `"SchedulerAlgorithm":"spread"`)
	must.StrContains(t, body, `"MemoryOversubscriptionEnabled":true,"RejectJobRegistration":false,"PauseEvalBroker":false`)
}

func TestAutopilotHealthShowsAnUnhealthyCluster(t *testing.T) {
	f := newFakeAgent(t)
	f.on("GET /v1/operator/autopilot/health", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"Healthy":false,"Servers":[{"Name":"sick.global","LastContact":"3s"}]}`, http.StatusTooManyRequests)
	}), httpStatus(http.StatusTooManyRequests))
	f.run("operator autopilot health").is(t, 1, "Healthy: false", "sick.global")
	f.run("operator autopilot health").is(t, 1, "Too Many Requests")
}

func TestSnapshotSaveLeavesNothingAfterABadDownload(t *testing.T) {
	f, dir := newFakeAgent(t), t.TempDir()
	f.on("GET /v1/operator/snapshot", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Digest", "sha-256=AAAA")
		_, _ = w.Write([]byte("state"))
	}))
	f.run("operator snapshot save", filepath.Join(dir, "a.snap")).is(t, 1, "checksum")
	left, err := os.ReadDir(dir)
	must.NoError(t, err)
	must.SliceEmpty(t, left)
	f.run("operator snapshot save", dir).is(t, 1, "already exists")
}

func TestOperatorAPI(t *testing.T) {
	f := newFakeAgent(t)
	f.on("GET /v1/jobs", "listed")
	f.on("POST /v1/jobs", "registered")
	verbose := f.run("operator api -verbose -token=secret -namespace=a -filter=x==1 v1/jobs?prefix=w").is(t, 0, `"listed"`, "< HTTP/1.1 200 OK")
	must.StrNotContains(t, verbose.err, "secret")
	sent := f.received("GET /v1/jobs")[0]
	must.Eq(t, "filter=x%3D%3D1&namespace=a&prefix=w", sent.URL.RawQuery)
	must.Eq(t, "secret", sent.Header.Get("X-Nomad-Token"))

	f.stdin = "{}"
	f.run("operator api /v1/jobs").is(t, 0, `"registered"`)
	must.Eq(t, "{}", string(f.received("POST /v1/jobs")[0].body))
	f.run("operator api -dryrun -H", "A: it's", "/v1/jobs?a=1&b=2").is(t, 0, `-H 'A: it'\''s'`, "--data-binary @-", "'"+f.url+"/v1/jobs?a=1&b=2'")
	must.Len(t, 1, f.received("POST /v1/jobs"))
}

func TestMonitorPrintsFrames(t *testing.T) {
	f := newFakeAgent(t)
	f.on("GET /v1/agent/monitor", api.StreamFrame{Data: []byte("a line\n")}, httpStatus(400))
	must.Eq(t, "a line\n", f.run("monitor -log-level=debug -server-id=leader").is(t, 0).out)
	must.Eq(t, "leader", f.received("GET /v1/agent/monitor")[0].URL.Query().Get("server_id"))
	f.run("monitor").is(t, 1, "Error starting monitor")
}
