package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// host is a node together with what this round has done to it.
type host struct {
	*model.Node
	// load is nil until Round.measure has been called.
	load *load

	// leaving are unwanted and still hold resources. Until Round.survey has
	// filled staying, they are only those that this round stopped.
	leaving  []*holder
	staying  []*model.Allocation
	surveyed bool
}

// host returns nil for a purged node.
func (r *Round) host(id string) *host {
	if r.hosts[id] == nil {
		if node := r.cluster.Node(id); node != nil {
			r.hosts[id] = &host{Node: node}
		}
	}
	return r.hosts[id]
}

func (r *Round) holder(alloc *model.Allocation) *holder {
	h := r.holders[alloc.ID]
	if h == nil {
		h = newHolder(alloc)
		r.holders[alloc.ID] = h
	}
	return h
}

func (r *Round) measure(h *host) {
	if h.load == nil {
		h.load = newLoad(r.cluster.Usage(h.ID))
	}
}

// survey reads a host's allocations, which only matter once it is full.
func (r *Round) survey(h *host) {
	if h.surveyed {
		return
	}
	h.surveyed = true
	for _, alloc := range r.cluster.AllocsByNode(h.ID) {
		switch {
		case !alloc.HoldsResources():
		case alloc.Wanted():
			h.staying = append(h.staying, alloc)
		default:
			h.leaving = append(h.leaving, r.holder(alloc))
		}
	}
}

// scope is the schedulable hosts in a job's pool and datacenters.
type scope struct {
	hosts        []*host
	pool         string
	inPool       int
	byDatacenter map[string]int
}

func (r *Round) scope(job *model.Job) *scope {
	key := fmt.Sprintf("%q%q", job.NodePool(), job.Datacenters())
	if s := r.scopes[key]; s != nil {
		return s
	}
	s := &scope{pool: job.NodePool(), byDatacenter: map[string]int{}}
	for _, h := range r.openHosts() {
		if !inPool(job, h.Node) {
			continue
		}
		s.inPool++
		if inDatacenters(job, h.Node) {
			s.hosts = append(s.hosts, h)
			s.byDatacenter[h.Datacenter]++
		}
	}
	r.scopes[key] = s
	return s
}

func (r *Round) openHosts() []*host {
	if r.open != nil {
		return r.open
	}
	// Every round pays for this, so it allocates in bulk.
	nodes, known := r.cluster.Nodes(), r.hosts
	fresh := make([]host, len(nodes))
	r.hosts, r.open = make(map[string]*host, len(nodes)), make([]*host, 0, len(nodes))
	for i, node := range nodes {
		fresh[i].Node = node
		h := cmp.Or(known[node.ID], &fresh[i])
		if r.hosts[node.ID] = h; node.Schedulable() {
			r.open = append(r.open, h)
		}
	}
	return r.open
}

func (s *scope) newMetric() *api.AllocationMetric {
	return &api.AllocationMetric{NodePool: s.pool, NodesInPool: s.inPool, NodesAvailable: s.byDatacenter}
}

func inPool(job *model.Job, node *model.Node) bool {
	return job.NodePool() == api.NodePoolAll || job.NodePool() == node.Pool
}

func inDatacenters(job *model.Job, node *model.Node) bool {
	return slices.ContainsFunc(job.Datacenters(), func(pattern string) bool {
		return matchesWildcard(pattern, node.Datacenter)
	})
}

// matchesWildcard knows only "*", so that any other character in a name is itself.
func matchesWildcard(pattern, text string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return part == text
	}
	text, found := strings.CutPrefix(text, part)
	for found {
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, found = strings.Cut(text, part)
	}
	return false
}
