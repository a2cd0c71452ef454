package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// Filter is what a group requires of a node, apart from free resources.
type Filter struct {
	inventory   *Inventory
	job         *model.Job
	group       *model.Group
	constraints []namedConstraint
	drivers     []string
	// distinct depends on where the job's other allocations are, so Counts checks it.
	distinct []distinctRule
}

// namedConstraint has the text under which metrics count the nodes that fail it.
type namedConstraint struct {
	*api.Constraint
	name string
}

// NewFilter returns the filter for a group of the job.
func (inv *Inventory) NewFilter(job *model.Job, group *model.Group) *Filter {
	f := &Filter{inventory: inv, job: job, group: group}
	for c := range group.Constraints() {
		f.addConstraint(c)
	}
	for _, task := range group.Tasks {
		if !slices.Contains(f.drivers, task.Driver) {
			f.drivers = append(f.drivers, task.Driver)
		}
	}
	return f
}

func (f *Filter) addConstraint(c *model.Constraint) {
	counted := f.group.Name
	if c.OfJob {
		counted = allGroups
	}
	switch c.Operand {
	case api.ConstraintDistinctHosts:
		if on, err := strconv.ParseBool(c.RTarget); on || err != nil {
			f.distinct = append(f.distinct, distinctRule{counted, constraint.NodeID, 1})
		}
	case api.ConstraintDistinctProperty:
		limit, _ := strconv.Atoi(c.RTarget)
		f.distinct = append(f.distinct, distinctRule{counted, c.LTarget, max(limit, 1)})
	default:
		f.constraints = append(f.constraints, namedConstraint{&c.Constraint, c.LTarget + " " + c.Operand + " " + truncate(c.RTarget)})
	}
}

// MayStay reports whether an allocation that is already on the node may stay
// there. Driver health does not count, since it comes and goes. The node may be nil.
func (f *Filter) MayStay(node *model.Node) bool {
	return node != nil && inPool(f.job, node) && inDatacenters(f.job, node) && f.brokenConstraint(node) == ""
}

// Keeps is MayStay for an allocation that exists. If upstream placed it, it stays whatever becomes of the
// attributes that upstream has checked, since Drover may find them later, spell them otherwise or not have them.
func (f *Filter) Keeps(alloc *model.Allocation, node *model.Node) bool {
	if f.MayStay(node) {
		return true
	}
	if node == nil || !f.inventory.cluster.Settings().Takeover.Inherited(alloc) || !inPool(f.job, node) || !inDatacenters(f.job, node) {
		return false
	}
	return !slices.ContainsFunc(f.constraints, func(c namedConstraint) bool {
		checked := strings.Contains(c.LTarget+c.RTarget, "${attr.") && alloc.Group().HasConstraint(*c.Constraint)
		return !checked && !f.inventory.matcher.Holds(c.LTarget, c.Operand, c.RTarget, node)
	})
}

// Rejection says why a node in the job's scope cannot take a new allocation, or is empty.
func (f *Filter) Rejection(node *model.Node) string {
	if broken := f.brokenConstraint(node); broken != "" {
		return broken
	}
	for _, name := range f.drivers {
		if driver := node.Drivers[name]; !driver.Detected || !driver.Healthy {
			return "missing drivers"
		}
	}
	if mode := f.group.NetworkMode; mode != model.HostMode && !slices.Contains(node.NetworkModes, mode) {
		return fmt.Sprintf("missing network %q", mode)
	}
	for _, request := range f.group.HostVolumes {
		// Which volume a per_alloc request means depends on the allocation's index.
		if !request.PerAlloc && !f.hasHostVolume(node, request, 0) {
			return missingHostVolumes
		}
	}
	for _, port := range f.group.Demand.Ports {
		network, found := constraint.Resolve(port.HostNetwork, node)
		if !found {
			return fmt.Sprintf("invalid host network %q template for port %q", port.HostNetwork, port.Label)
		}
		if !slices.ContainsFunc(node.Addresses, func(a model.NodeAddress) bool { return a.Network == network }) {
			return fmt.Sprintf("missing host network %q for port %q", network, port.Label)
		}
	}
	return ""
}

func (f *Filter) brokenConstraint(node *model.Node) string {
	for _, c := range f.constraints {
		if !f.inventory.matcher.Holds(c.LTarget, c.Operand, c.RTarget, node) {
			return c.name
		}
	}
	return ""
}
