package harness

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	// Patience bounds every wait. It is long, because only a failing test waits it out.
	Patience = 90 * time.Second

	pollInterval = 25 * time.Millisecond
)

// Await waits until the condition holds, and fails the test after Patience.
func (c *Cluster) Await(what string, condition func() bool) {
	c.t.Helper()
	if !c.Within(Patience, condition) {
		c.t.Fatalf("waited %s for %s", Patience, what)
	}
}

// Within reports whether the condition came to hold within d. It fails the
// test at once if an agent exits without having been told to.
func (c *Cluster) Within(d time.Duration, condition func() bool) bool {
	c.t.Helper()
	var crashed *Agent
	held := Poll(d, func() bool {
		if i := slices.IndexFunc(c.Agents, (*Agent).crashed); i >= 0 {
			crashed = c.Agents[i]
		}
		return crashed != nil || condition()
	})
	if crashed != nil {
		c.t.Fatalf("agent %s exited by itself, with code %d", crashed.Name, crashed.run.code)
	}
	return held
}

// AwaitReady waits until every server that is up knows a leader and all its
// peers, and the node of every client that is up is ready.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	for _, server := range c.Servers() {
		c.Await(server.Name+" to know its leader and peers", func() bool {
			if !server.Up() {
				return true
			}
			peers, err := server.API().Status().Peers()
			return err == nil && len(peers) == len(c.Servers()) && server.leader() != nil
		})
	}
	for _, client := range c.Clients() {
		if client.Up() {
			client.AwaitNode(api.NodeStatusReady)
		}
	}
}

// Leader waits until a server that is up takes itself for the leader, and returns it.
func (c *Cluster) Leader() *Agent {
	c.t.Helper()
	servers, i := c.Servers(), -1
	c.Await("a leader", func() bool {
		i = slices.IndexFunc(servers, func(a *Agent) bool { return a.Up() && a.leader() == a })
		return i >= 0
	})
	return servers[i]
}

// leader is the server that this agent takes for the leader, if that one is up.
func (a *Agent) leader() *Agent {
	address, _ := a.API().Status().Leader()
	for _, server := range a.cluster.Servers() {
		if server.RPCAddress() == address && server.Up() {
			return server
		}
	}
	return nil
}

// AwaitNode waits until this client's node has the status, and returns it.
func (a *Agent) AwaitNode(status string) *api.NodeListStub {
	a.cluster.t.Helper()
	var nodes []*api.NodeListStub
	i := -1
	a.cluster.Await(fmt.Sprintf("node %s to be %s", a.Name, status), func() bool {
		nodes, _, _ = a.cluster.API().Nodes().List(nil)
		i = slices.IndexFunc(nodes, func(n *api.NodeListStub) bool { return n.Name == a.Name && n.Status == status })
		return i >= 0
	})
	return nodes[i]
}

// AwaitAllocs waits until at least n of a job's allocations have the client
// status, such as "running", and returns those.
func (c *Cluster) AwaitAllocs(n int, job, status string) []*api.AllocationListStub {
	c.t.Helper()
	var found []*api.AllocationListStub
	c.Await(fmt.Sprintf("%d %s allocations of job %q", n, status, job), func() bool {
		all, _, _ := c.API().Jobs().Allocations(job, true, nil)
		found = slices.DeleteFunc(all, func(a *api.AllocationListStub) bool { return a.ClientStatus != status })
		return len(found) >= n
	})
	return found
}

// Poll reports whether the condition came to hold within the limit.
func Poll(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func closedWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return closed(done)
	}
}
