package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

// nodeDetailTimeout keeps a node that does not answer from holding up a status.
const nodeDetailTimeout = 3 * time.Second

var _ = registerGroup("alloc", "Examine and control allocations")

var _ = register[allocStatus](&command{
	name:     "alloc status",
	aliases:  []string{"alloc-status"},
	args:     "[<allocation>]",
	synopsis: "Show the state of an allocation and its tasks",
	help:     "With -json or -t and no allocation, all allocations are listed.",
	complete: completeIDs(contexts.Allocs),
})

type allocStatus struct {
	short, stats bool
	data         dataFlags
}

func (o *allocStatus) flags(f *flagSet) {
	f.bool(&o.short, "short", "Show one line for each task.")
	f.bool(&o.stats, "stats", "Show the tasks' use of resources in detail.")
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *allocStatus) run(c *call, args []string) error {
	if len(args) == 0 {
		return o.list(c)
	}
	alloc, err := c.findAlloc(args[0])
	switch {
	case errors.Is(err, errAmbiguous) && !o.data.wanted():
		// Upstream takes this for an answer, and people use it to list allocations.
		c.println(err.Error())
		return nil
	case err != nil:
		return err
	case o.data.wanted():
		return o.data.print(c, alloc)
	case o.short:
		c.printShortAlloc(alloc)
		return nil
	default:
		return o.print(c, alloc)
	}
}

func (o *allocStatus) list(c *call) error {
	if !o.data.wanted() {
		return usagef("This command takes one argument, <allocation>, unless -json or -t is given")
	}
	allocs, err := get[[]*allocStub](c, "/v1/allocations", c.query(""))
	if err != nil {
		return failf("Error querying allocations: %w", err)
	}
	slices.SortStableFunc(allocs, newestFirst)
	return o.data.print(c, allocs)
}

func (c *call) printShortAlloc(a *allocInfo) {
	var p format.Pairs
	p.Add("ID", a.ID)
	p.Add("Name", a.Name)
	p.Add("Created", c.when(a.CreateTime))
	p.Add("Modified", c.when(a.ModifyTime))
	p.AddIfSet("Waiting For", a.WaitingFor)
	c.println(p.String())

	table := format.NewTable("Name|State|Last Event|Time|Lifecycle")
	for _, task := range a.reportedTasks() {
		state, last := a.TaskStates[task.Name], &api.TaskEvent{}
		if n := len(state.Events); n > 0 {
			last = state.Events[n-1]
		}
		table.Row(task.Name, state.State, last.Type, timestamp(last.Time), cmp.Or(lifecycleText(task), "main"))
	}
	c.section("Tasks", table.String())
}

func (o *allocStatus) print(c *call, a *allocInfo) error {
	c.println(c.allocFields(a).String())
	c.printAllocAddresses(a)

	ctx, cancel := context.WithTimeout(c.ctx, nodeDetailTimeout)
	defer cancel()
	c.printAllocChecks(ctx, a)
	usage, statsErr := c.client.Allocations().Stats(&a.Allocation, c.query(a.Namespace).WithContext(ctx))
	for _, task := range a.reportedTasks() {
		c.printTask(a, task, deref(usage.Tasks[task.Name]).ResourceUsage, o.stats)
	}
	if c.verbose() && a.Metrics != nil {
		c.section("Placement Metrics", placementMetrics(a.Metrics))
	}
	if o.stats && statsErr != nil {
		return statsError(statsErr)
	}
	return nil
}

// statsError explains why -stats showed nothing.
func statsError(err error) error {
	return failf("The -stats flag could not be honored, as the agent gave no resource usage: %w", err)
}

func (c *call) allocFields(a *allocInfo) (p format.Pairs) {
	p.Add("ID", a.ID)
	p.Add("Eval ID", c.id(a.EvalID))
	p.Add("Name", a.Name)
	p.Add("Node ID", c.id(a.NodeID))
	p.Add("Node Name", a.NodeName)
	p.Add("Job ID", a.JobID)
	p.Add("Job Version", deref(deref(a.Job).Version))
	p.Add("Client Status", a.ClientStatus)
	p.Add("Client Description", a.ClientDescription)
	p.Add("Desired Status", a.DesiredStatus)
	p.Add("Desired Description", a.DesiredDescription)
	p.AddIfSet("Waiting For", a.WaitingFor)
	p.Add("Created", c.when(a.CreateTime))
	p.Add("Modified", c.when(a.ModifyTime))
	if a.DeploymentID != "" {
		status, health := deref(a.DeploymentStatus), "unset"
		if status.Healthy != nil {
			health = map[bool]string{true: "healthy", false: "unhealthy"}[*status.Healthy]
		}
		p.Add("Deployment ID", c.id(a.DeploymentID))
		p.Add("Deployment Health", health)
		if status.Canary {
			p.Add("Canary", true)
		}
	}
	p = append(p, c.rescheduleFields(a)...)
	if m := a.Metrics; c.verbose() && m != nil {
		p.Add("Evaluated Nodes", m.NodesEvaluated)
		p.Add("Filtered Nodes", m.NodesFiltered)
		p.Add("Exhausted Nodes", m.NodesExhausted)
		p.Add("Allocation Time", m.AllocationTime)
		p.Add("Failures", m.CoalescedFailures)
	}
	return p
}

func (c *call) rescheduleFields(a *allocInfo) (p format.Pairs) {
	policy := deref(a.group().ReschedulePolicy)
	if a.RescheduleTracker != nil && len(a.RescheduleTracker.Events) > 0 && deref(policy.Attempts) > 0 && policy.Interval != nil {
		used, allowed := a.RescheduleInfo(time.Unix(0, a.ModifyTime))
		p.Add("Reschedule Attempts", fmt.Sprintf("%d/%d", used, allowed))
	}
	p.AddIfSet("Replacement Alloc ID", c.id(a.NextAllocation))
	if a.FollowupEvalID != "" {
		// The evaluation may have been collected; then there is nothing to wait for.
		eval, _, err := c.client.Evaluations().Info(a.FollowupEvalID, c.query(a.Namespace))
		if now := time.Now(); err == nil && eval.WaitUntil.After(now) {
			p.Add("Reschedule Eligibility", format.Relative(eval.WaitUntil, now))
		}
	}
	return p
}

func (c *call) printAllocAddresses(a *allocInfo) {
	shared := deref(a.AllocatedResources).Shared
	if len(shared.Networks) == 0 {
		return
	}
	network := shared.Networks[0]
	table := format.NewTable("Label|Dynamic|Address")
	add := func(label, ip string, port, to int) {
		address := net.JoinHostPort(ip, strconv.Itoa(port))
		if to > 0 {
			address += " -> " + strconv.Itoa(to)
		}
		// Upstream says yes for static ports too.
		table.Row(label, "yes", address)
	}
	for _, port := range shared.Ports {
		add("*"+port.Label, port.HostIP, port.Value, port.To)
	}
	if len(shared.Ports) == 0 {
		for _, port := range slices.Concat(network.DynamicPorts, network.ReservedPorts) {
			add(port.Label, network.IP, port.Value, port.To)
		}
	}
	heading := "Allocation Addresses:"
	if network.Mode != "" && network.Mode != "host" {
		heading = fmt.Sprintf("Allocation Addresses (mode = %q):", network.Mode)
	}
	if !table.Empty() {
		c.section(heading, table.String())
	}
}

// printAllocChecks shows the results of service checks, if the node has any to give.
func (c *call) printAllocChecks(ctx context.Context, a *allocInfo) {
	group := a.group()
	if len(group.Services) == 0 && !slices.ContainsFunc(group.Tasks, func(t *api.Task) bool { return len(t.Services) > 0 }) {
		return
	}
	checks, err := c.client.Allocations().Checks(a.ID, c.query(a.Namespace).WithContext(ctx))
	if err != nil || len(checks) == 0 {
		return
	}
	table := format.NewTable("Service|Task|Name|Mode|Status")
	for _, check := range slices.SortedFunc(maps.Values(checks), func(a, b api.AllocCheckStatus) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Check, b.Check))
	}) {
		table.Row(check.Service, cmp.Or(check.Task, "(group)"), check.Check, check.Mode, check.Status)
	}
	c.section("Nomad Service Checks:", table.String())
}
