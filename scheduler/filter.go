package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// filter is what a group requires of a node, however empty that is.
type filter struct {
	matcher     *matcher
	job         *model.Job
	constraints []namedConstraint
	drivers     []string
	ports       []model.Port
	networkMode string
	hostVolumes []*api.VolumeRequest
	// distinct depends on where the job's other allocations are: see census.
	distinct []distinctRule
}

type namedConstraint struct {
	*api.Constraint
	name string
}

func (r *Round) newFilter(job *model.Job, group *model.Group) *filter {
	f := &filter{matcher: r.matcher, job: job, ports: group.Demand.Ports, networkMode: group.NetworkMode, hostVolumes: group.HostVolumes}
	for c := range group.Constraints() {
		if c.OfJob {
			f.require(&c.Constraint, wholeJob)
		} else {
			f.require(&c.Constraint, group.Name)
		}
	}
	for _, task := range group.Tasks {
		if !slices.Contains(f.drivers, task.Driver) {
			f.drivers = append(f.drivers, task.Driver)
		}
	}
	return f
}

func (f *filter) require(c *api.Constraint, among string) {
	switch c.Operand {
	case api.ConstraintDistinctHosts:
		if on, err := strconv.ParseBool(c.RTarget); on || err != nil {
			f.distinct = append(f.distinct, distinctRule{tallyKey{among, nodeIDTarget}, 1})
		}
	case api.ConstraintDistinctProperty:
		limit, _ := strconv.Atoi(c.RTarget)
		f.distinct = append(f.distinct, distinctRule{tallyKey{among, c.LTarget}, max(limit, 1)})
	default:
		f.constraints = append(f.constraints, namedConstraint{c, c.LTarget + " " + c.Operand + " " + brief(c.RTarget)})
	}
}

// permits reports whether an allocation that is on the node may stay there. The
// health of drivers does not count, since it comes and goes.
func (f *filter) permits(node *model.Node) bool {
	return node != nil && inPool(f.job, node) && inDatacenters(f.job, node) && f.brokenConstraint(node) == ""
}

// objection says why a node in the job's scope cannot take a new allocation.
func (f *filter) objection(node *model.Node) string {
	if broken := f.brokenConstraint(node); broken != "" {
		return broken
	}
	for _, name := range f.drivers {
		if driver := node.Drivers[name]; !driver.Detected || !driver.Healthy {
			return "missing drivers"
		}
	}
	if f.networkMode != model.HostMode && !slices.Contains(node.NetworkModes, f.networkMode) {
		return fmt.Sprintf("missing network %q", f.networkMode)
	}
	for _, request := range f.hostVolumes {
		// Which volume a per_alloc request means depends on the allocation.
		if !request.PerAlloc && !f.hasHostVolume(node, request, 0) {
			return missingHostVolumes
		}
	}
	for _, port := range f.ports {
		network, found := resolve(port.HostNetwork, node)
		if !found {
			return fmt.Sprintf("invalid host network %q template for port %q", port.HostNetwork, port.Label)
		}
		if !slices.ContainsFunc(node.Addresses, func(a model.NodeAddress) bool { return a.Network == network }) {
			return fmt.Sprintf("missing host network %q for port %q", network, port.Label)
		}
	}
	return ""
}

func (f *filter) brokenConstraint(node *model.Node) string {
	for _, c := range f.constraints {
		if !f.matcher.holds(c.LTarget, c.Operand, c.RTarget, node) {
			return c.name
		}
	}
	return ""
}

// brief shortens a job's text for metrics, which repeat it for each group and allocation.
func brief(reason string) string {
	const longest = 512
	if len(reason) <= longest {
		return reason
	}
	return strings.ToValidUTF8(reason[:longest], "") + "..."
}

func countFiltered(metric *api.AllocationMetric, node *model.Node, reason string) {
	metric.NodesEvaluated++
	metric.NodesFiltered++
	addCount(&metric.ConstraintFiltered, brief(reason), 1)
	if node.Class != "" {
		addCount(&metric.ClassFiltered, node.Class, 1)
	}
}

func countExhausted(metric *api.AllocationMetric, node *model.Node, dimension string) {
	metric.NodesEvaluated++
	metric.NodesExhausted++
	addCount(&metric.DimensionExhausted, brief(dimension), 1)
	if node.Class != "" {
		addCount(&metric.ClassExhausted, node.Class, 1)
	}
}
