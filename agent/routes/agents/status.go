package agents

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
	"github.com/drover/drover/agent/httpapi"
)

const defaultRPCPort = "4647"

func (d Deps) listRegions(r *httpapi.Request) (any, error) { return []string{d.Agent.Region}, nil }

func (d Deps) getLeader(r *httpapi.Request) (any, error) { return d.Replica.LeaderAddress(), nil }

func (d Deps) listPeers(r *httpapi.Request) (any, error) { return d.peers(r), nil }

func (d Deps) peers(r *httpapi.Request) []string {
	addresses := []string{}
	for _, peer := range d.Replica.Peers() {
		addresses = append(addresses, string(peer.Address))
	}
	return addresses
}

func (d Deps) knownServers(r *httpapi.Request) []string {
	if d.Replica != nil {
		return d.peers(r)
	}
	return append([]string{}, d.Uplink.Servers()...)
}

func (d Deps) listKnownServers(r *httpapi.Request) (any, error) { return d.knownServers(r), nil }

func (d Deps) setKnownServers(r *httpapi.Request) (any, error) {
	addresses := r.Query["address"]
	switch {
	case len(addresses) == 0:
		return nil, httpapi.BadRequest("missing server address")
	case d.Replica != nil:
		return nil, httpapi.BadRequest("this agent is a server, and finds the others through its cluster")
	}
	for i, address := range addresses {
		if address == "" {
			return nil, httpapi.BadRequest("missing server address")
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), defaultRPCPort)
		}
	}
	d.Uplink.SetServers(addresses)
	return nil, nil
}

func (d Deps) getSelf(r *httpapi.Request) (any, error) {
	return struct {
		Config config.Public                `json:"config"`
		Member api.AgentMember              `json:"member"`
		Stats  map[string]map[string]string `json:"stats"`
	}{d.Agent.Public(), d.ownMember(r), d.stats(r)}, nil
}

func (d Deps) stats(r *httpapi.Request) map[string]map[string]string {
	stats := map[string]map[string]string{"runtime": {
		"kernel.name": runtime.GOOS,
		"arch":        runtime.GOARCH,
		"version":     runtime.Version(),
		"max_procs":   strconv.Itoa(runtime.GOMAXPROCS(0)),
		"goroutines":  strconv.Itoa(runtime.NumGoroutine()),
		"cpu_count":   strconv.Itoa(runtime.NumCPU()),
	}}
	if d.Replica != nil {
		replica := d.Replica
		stats["raft"] = replica.Stats()
		stats["serf"] = replica.GossipStats()
		stats["nomad"] = map[string]string{
			"server":        "true",
			"leader":        strconv.FormatBool(replica.Leadership().Local),
			"leader_addr":   replica.LeaderAddress(),
			"bootstrap":     strconv.FormatBool(d.Agent.Server.BootstrapExpect == 1),
			"known_regions": "1",
		}
	}
	if d.Client != nil {
		client := d.Client.Stats()
		stats["client"] = map[string]string{
			"node_id":         d.Client.NodeID(),
			"known_servers":   strings.Join(d.knownServers(r), ","),
			"num_allocations": strconv.Itoa(client.Allocations),
			"last_heartbeat":  time.Since(client.LastHeartbeat).String(),
			"heartbeat_ttl":   client.HeartbeatTTL.String(),
		}
	}
	return stats
}

// getHealth covers the roles that ?type names, or else those that are enabled.
func (d Deps) getHealth(r *httpapi.Request) (any, error) {
	roles := r.Query["type"]
	if len(roles) == 0 {
		if d.Client != nil {
			roles = append(roles, "client")
		}
		if d.Replica != nil {
			roles = append(roles, "server")
		}
	}
	status, health := http.StatusOK, map[string]api.AgentHealth{}
	for _, role := range roles {
		if role != "client" && role != "server" {
			return nil, httpapi.BadRequest("Invalid type %q: expected client or server", role)
		}
		health[role] = api.AgentHealth{Ok: true, Message: "ok"}
		if err := d.healthOf(r, role); err != nil {
			status, health[role] = http.StatusInternalServerError, api.AgentHealth{Message: err.Error()}
		}
	}
	return httpapi.WithStatus(status, health), nil
}

func (d Deps) healthOf(r *httpapi.Request, role string) error {
	switch {
	case role == "client" && d.Client != nil:
		return d.Client.Healthy()
	case role == "client" || d.Replica == nil:
		return errors.New(role + " not enabled")
	}
	if leadership := d.Replica.Leadership(); !leadership.Local && leadership.Address == "" {
		return errors.New("no leader")
	}
	return nil
}
