package placement

import (
	"fmt"
	"iter"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/glob"
	"github.com/drover/drover/model"
)

// Scope is the schedulable nodes in a job's pool and datacenters.
type Scope struct {
	hosts []*host
	// unswapped join the hosts once they are swapped.
	unswapped    []*host
	pool         string
	inPool       int
	byDatacenter map[string]int
}

// Scope returns the job's scope. Jobs with the same pool and datacenters share one.
func (inv *Inventory) Scope(job *model.Job) *Scope {
	key := fmt.Sprintf("%q%q", job.NodePool(), job.Datacenters())
	if s := inv.scopes[key]; s != nil {
		return s
	}
	s := &Scope{pool: job.NodePool(), byDatacenter: map[string]int{}}
	for _, h := range inv.schedulableHosts() {
		if !inPool(job, h.Node) {
			continue
		}
		s.inPool++
		if inDatacenters(job, h.Node) {
			s.hosts = append(s.hosts, h)
			s.byDatacenter[h.Datacenter]++
		}
	}
	for _, h := range inv.unswapped {
		if inPool(job, h.Node) && inDatacenters(job, h.Node) {
			s.unswapped = append(s.unswapped, h)
		}
	}
	inv.scopes[key] = s
	return s
}

// Nodes yields the nodes in the snapshot's order.
func (s *Scope) Nodes() iter.Seq[*model.Node] { return nodesOf(s.hosts) }

// Unswapped yields the nodes that will be in the scope once they are swapped to Drover.
func (s *Scope) Unswapped() iter.Seq[*model.Node] { return nodesOf(s.unswapped) }

// Empty reports whether there are no Nodes.
func (s *Scope) Empty() bool { return len(s.hosts) == 0 }

func nodesOf(hosts []*host) iter.Seq[*model.Node] {
	return func(yield func(*model.Node) bool) {
		for _, h := range hosts {
			if !yield(h.Node) {
				return
			}
		}
	}
}

func inPool(job *model.Job, node *model.Node) bool {
	pool := job.NodePool()
	return pool == api.NodePoolAll || pool == node.Pool
}

func inDatacenters(job *model.Job, node *model.Node) bool {
	return glob.MatchAny(job.Datacenters(), node.Datacenter)
}
