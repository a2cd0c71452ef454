package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	// nodeRoom is how many of newJob's allocations fit on a simulated node.
	nodeRoom = 12
	// nodeAttributes is about what a Linux machine with Docker reports.
	nodeAttributes = 50
	callTimeout    = 30 * time.Second
)

// fleet is many simulated clients. Each has a connection of its own, over which
// it does what a client does, with the client's own RPC code. It runs no task.
type fleet struct {
	ctx     context.Context
	working sync.WaitGroup
	// startDelay is how long a task takes to start, and then to be found healthy.
	startDelay time.Duration

	// following counts the nodes with a live stream, and assigned what they were sent.
	following, assigned atomic.Int64
}

type simulatedNode struct {
	*fleet
	servers     rpc.NodeService
	credentials rpc.NodeCredentials
	facts       model.NodeFacts
	known       map[string]bool

	mu      sync.Mutex
	unsent  map[string]model.Observation
	sending bool
}

// add registers one more node, and returns once the server has it.
func (f *fleet) add(number int, server string) error {
	// Each has its own address, as the server limits the connections from one.
	address := net.IPv4(127, byte(1+number>>14), byte(number>>6), byte(1+number&63))
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: address}}
	uplink := rpc.NewUplink([]string{server}, func(ctx context.Context, to string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", to)
	}, http.NotFoundHandler(), hclog.NewNullLogger())
	context.AfterFunc(f.ctx, uplink.Close)

	facts := nodeFacts(number, address.String())
	n := &simulatedNode{
		fleet: f, servers: uplink.NodeService(), facts: facts, known: map[string]bool{}, unsent: map[string]model.Observation{},
		credentials: rpc.NodeCredentials{NodeID: facts.ID, Secret: rand.Text()},
	}
	lease, err := n.servers.RegisterNode(f.ctx, &rpc.Registration{Secret: n.credentials.Secret, Region: "global", Facts: facts})
	if err != nil {
		return err
	}
	f.working.Go(func() { n.heartbeat(lease.TTL) })
	f.working.Go(n.follow)
	return nil
}

func nodeFacts(number int, address string) model.NodeFacts {
	facts := model.NodeFacts{
		ID: model.DeriveID("node", address), Name: fmt.Sprint("node", number), Datacenter: fmt.Sprint("dc", number%3), Pool: api.NodePoolDefault,
		HTTPAddr:       address + ":4646",
		Attributes:     map[string]string{"kernel.name": "linux", "driver.raw_exec": "1", "unique.network.ip-address": address},
		Drivers:        map[string]api.DriverInfo{"raw_exec": {Detected: true, Healthy: true}},
		Total:          model.Capacity{CPU: nodeRoom * taskCPU, MemoryMB: nodeRoom * taskMemory, DiskMB: 100_000},
		Addresses:      []model.NodeAddress{{Network: model.DefaultNetwork, Device: "eth0", IP: address, CIDR: address + "/32"}},
		MinDynamicPort: 20000, MaxDynamicPort: 32000,
	}
	for i := len(facts.Attributes); i < nodeAttributes; i++ {
		facts.Attributes[fmt.Sprint("simulated.attribute.", i)] = fmt.Sprint("value-", i)
	}
	return facts
}

// pause waits for between half of d and all of it, and reports whether the fleet goes on.
func (f *fleet) pause(d time.Duration) bool {
	select {
	case <-time.After(d/2 + mathrand.N(d/2)):
		return true
	case <-f.ctx.Done():
		return false
	}
}

// heartbeat never registers again, so that a node which the server gave up stays down.
func (n *simulatedNode) heartbeat(ttl time.Duration) {
	for wait := ttl / 2; n.pause(wait); {
		ctx, cancel := context.WithTimeout(n.ctx, callTimeout)
		lease, err := n.servers.Heartbeat(ctx, n.credentials)
		cancel()
		if wait = time.Second; err == nil {
			wait = lease.TTL / 2
		}
	}
}

func (n *simulatedNode) follow() {
	for {
		var live int64
		// The stream ends only with an error, and the counts show whether it came back.
		_ = n.servers.WatchAssignments(n.ctx, n.credentials, func(set *rpc.Assignments) error {
			n.following.Add(1 - live)
			live = 1
			for _, alloc := range set.Allocs {
				if !n.known[alloc.ID] {
					n.known[alloc.ID] = true
					n.assigned.Add(1)
					n.start(alloc.ID, alloc.DeploymentID)
				}
			}
			return nil
		})
		if n.following.Add(-live); !n.pause(4 * time.Second) {
			return
		}
	}
}

// start reports the allocation as running, and later as healthy.
func (n *simulatedNode) start(allocID, deploymentID string) {
	now := time.Now()
	task := &api.TaskState{State: model.TaskRunning, StartedAt: now}
	for _, kind := range []string{api.TaskReceived, api.TaskSetup, api.TaskStarted} {
		task.Events = append(task.Events, &api.TaskEvent{Type: kind, Time: now.UnixNano(), DisplayMessage: kind + " on the node"})
	}
	seen := model.Observation{Seq: 1, Status: api.AllocClientStatusRunning, Tasks: map[string]*api.TaskState{taskName: task}}
	time.AfterFunc(n.startDelay, func() {
		n.report(allocID, seen)
		healthy := seen
		healthy.Seq, healthy.Health = 2, &model.Health{DeploymentID: deploymentID, Healthy: true, Time: time.Now()}
		time.AfterFunc(n.startDelay, func() { n.report(allocID, healthy) })
	})
}

// report sends at once when idle. What arrives meanwhile goes in the next report.
func (n *simulatedNode) report(allocID string, seen model.Observation) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.unsent[allocID] = seen; !n.sending {
		n.sending = true
		go n.sendReports()
	}
}

func (n *simulatedNode) sendReports() {
	for batch := n.nextBatch(); len(batch) > 0; batch = n.nextBatch() {
		for n.servers.ReportAllocs(n.ctx, &rpc.StatusReport{NodeCredentials: n.credentials, Allocs: batch}) != nil {
			if !n.pause(time.Second) {
				return
			}
		}
	}
}

func (n *simulatedNode) nextBatch() map[string]model.Observation {
	n.mu.Lock()
	defer n.mu.Unlock()
	batch := maps.Clone(n.unsent)
	clear(n.unsent)
	n.sending = len(batch) > 0
	return batch
}
