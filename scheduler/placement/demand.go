package placement

import (
	"math/rand/v2"

	"github.com/drover/drover/model"
)

// shortages name the dimensions in a failed placement's metric. The CLI prints them.
var shortages = [model.Dimensions]string{
	model.AllocSlots: "max allocation exceeded",
	model.CPUMHz:     "cpu",
	model.MemoryMB:   "memory",
	model.DiskMB:     "disk",
}

// tokenMatcher finds the tokens of one kind that an allocation asks for.
type tokenMatcher interface {
	// shortage says what the host lacks, or is empty if enough tokens are free.
	shortage(h *host) string
	// assign writes free tokens into resources. The host has no shortage.
	assign(h *host, random *rand.Rand, resources *model.Resources)
}

// demand checks one allocation of a group against hosts, and assigns its resources.
type demand struct {
	group         *model.Group
	oversubscribe bool
	// phases is nil if the sum of the tasks is reserved, and not their peak.
	phases []model.Demand
	// matchers has one for each kind of token that the group asks for.
	matchers []tokenMatcher
}

func newDemand(group *model.Group, oversubscribe bool, version model.ClusterVersion) *demand {
	d := &demand{group: group, oversubscribe: oversubscribe}
	// Older servers cannot store a peak.
	if version >= 2 {
		d.phases = group.Demand.Phases
	}
	if len(group.Demand.Ports) > 0 {
		d.matchers = append(d.matchers, newPortMatcher(group.Demand.Ports))
	}
	if group.Demand.Cores > 0 {
		d.matchers = append(d.matchers, newCoreMatcher(group, d.phases != nil))
	}
	return d
}

// shortage names the first resource that the host lacks, or is empty.
func (d *demand) shortage(h *host) string {
	for _, matcher := range d.matchers {
		if shortage := matcher.shortage(h); shortage != "" {
			return shortage
		}
	}
	needed, allocatable := d.amountsOn(h), h.Allocatable()
	for dimension := range model.Dimensions {
		if needed[dimension] > allocatable[dimension]-h.load.amounts[dimension] {
			return shortages[dimension]
		}
	}
	return ""
}

// amountsOn includes what the group's reserved cores are worth on the host.
func (d *demand) amountsOn(h *host) model.Amounts {
	amounts := d.group.Demand.Amounts
	if d.phases == nil {
		amounts[model.CPUMHz] = cpuOn(h, &d.group.Demand)
		return amounts
	}
	amounts[model.CPUMHz], amounts[model.MemoryMB] = 0, 0
	for _, phase := range d.phases {
		amounts[model.CPUMHz] = max(amounts[model.CPUMHz], cpuOn(h, &phase))
		amounts[model.MemoryMB] = max(amounts[model.MemoryMB], phase.Amounts[model.MemoryMB])
	}
	return amounts
}

func cpuOn(h *host, d *model.Demand) int64 {
	if d.Cores == 0 {
		return d.Amounts[model.CPUMHz]
	}
	return d.Amounts[model.CPUMHz] + int64(d.Cores)*mhzPerCore(h)
}

// assign picks the resources on a host that has no shortage.
func (d *demand) assign(h *host, random *rand.Rand, resources *model.Resources) {
	resources.DiskMB = d.group.Demand.Amounts[model.DiskMB]
	resources.Tasks = make(map[string]model.TaskResources, len(d.group.Tasks))
	for _, task := range d.group.Tasks {
		share := model.TaskResources{CPU: int64(task.CPU), MemoryMB: int64(task.MemoryMB)}
		if d.oversubscribe {
			share.MemoryMaxMB = int64(task.MemoryMaxMB)
		}
		resources.Tasks[task.Name] = share
	}
	if d.phases != nil {
		peak := d.amountsOn(h)
		resources.Peak = model.Peak{CPU: peak[model.CPUMHz], MemoryMB: peak[model.MemoryMB]}
	}
	for _, matcher := range d.matchers {
		matcher.assign(h, random, resources)
	}
}
