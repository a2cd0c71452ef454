package httpapi

import (
	"errors"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
)

const defaultRPCPort = "4647"

func listRegions(r *request) (any, error) { return []string{r.Agent.Region}, nil }

func getLeader(r *request) (any, error) { return r.Server.Replica().LeaderAddress(), nil }

func listPeers(r *request) (any, error) { return r.peers(), nil }

func (r *request) peers() []string {
	addresses := []string{}
	for _, peer := range r.Server.Replica().Peers() {
		addresses = append(addresses, string(peer.Address))
	}
	return addresses
}

func (r *request) knownServers() []string {
	if r.Server != nil {
		return r.peers()
	}
	return append([]string{}, r.Uplink.Servers()...)
}

func listKnownServers(r *request) (any, error) { return r.knownServers(), nil }

func setKnownServers(r *request) (any, error) {
	addresses := r.query["address"]
	switch {
	case len(addresses) == 0:
		return nil, badRequest("missing server address")
	case r.Server != nil:
		return nil, badRequest("this agent is a server, and finds the others through its cluster")
	}
	for i, address := range addresses {
		if address == "" {
			return nil, badRequest("missing server address")
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), defaultRPCPort)
		}
	}
	r.Uplink.SetServers(addresses)
	return nil, nil
}

func getSelf(r *request) (any, error) {
	return struct {
		Config config.Public                `json:"config"`
		Member api.AgentMember              `json:"member"`
		Stats  map[string]map[string]string `json:"stats"`
	}{r.Agent.Public(), r.ownMember(), r.stats()}, nil
}

func (r *request) stats() map[string]map[string]string {
	stats := map[string]map[string]string{"runtime": {
		"kernel.name": runtime.GOOS,
		"arch":        runtime.GOARCH,
		"version":     runtime.Version(),
		"max_procs":   strconv.Itoa(runtime.GOMAXPROCS(0)),
		"goroutines":  strconv.Itoa(runtime.NumGoroutine()),
		"cpu_count":   strconv.Itoa(runtime.NumCPU()),
	}}
	if r.Server != nil {
		replica := r.Server.Replica()
		stats["raft"] = replica.Stats()
		stats["serf"] = replica.GossipStats()
		stats["nomad"] = map[string]string{
			"server":        "true",
			"leader":        strconv.FormatBool(replica.Leadership().Local),
			"leader_addr":   replica.LeaderAddress(),
			"bootstrap":     strconv.FormatBool(r.Agent.Server.BootstrapExpect == 1),
			"known_regions": "1",
		}
	}
	if r.Client != nil {
		client := r.Client.Stats()
		stats["client"] = map[string]string{
			"node_id":         r.Client.NodeID(),
			"known_servers":   strings.Join(r.knownServers(), ","),
			"num_allocations": strconv.Itoa(client.Allocations),
			"last_heartbeat":  time.Since(client.LastHeartbeat).String(),
			"heartbeat_ttl":   client.HeartbeatTTL.String(),
		}
	}
	return stats
}

// getHealth covers the roles that ?type names, or else those that are enabled.
func getHealth(r *request) (any, error) {
	roles := r.query["type"]
	if len(roles) == 0 {
		if r.Client != nil {
			roles = append(roles, "client")
		}
		if r.Server != nil {
			roles = append(roles, "server")
		}
	}
	status, health := http.StatusOK, map[string]api.AgentHealth{}
	for _, role := range roles {
		if role != "client" && role != "server" {
			return nil, badRequest("Invalid type %q: expected client or server", role)
		}
		health[role] = api.AgentHealth{Ok: true, Message: "ok"}
		if err := r.healthOf(role); err != nil {
			status, health[role] = http.StatusInternalServerError, api.AgentHealth{Message: err.Error()}
		}
	}
	return withStatus{status, health}, nil
}

func (r *request) healthOf(role string) error {
	switch {
	case role == "client" && r.Client != nil:
		return r.Client.Healthy()
	case role == "client" || r.Server == nil:
		return errors.New(role + " not enabled")
	}
	if leadership := r.Server.Replica().Leadership(); !leadership.Local && leadership.Address == "" {
		return errors.New("no leader")
	}
	return nil
}
