package alloc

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

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
)

var allocStatusCommand = &cli.Command{
	Name:      "alloc status",
	Aliases:   []string{"alloc-status"},
	Args:      "[<allocation>]",
	Synopsis:  "Show the state of an allocation and its tasks",
	Help:      "With -json or -t and no allocation, all allocations are listed.",
	Complete:  cli.CompleteIDs(contexts.Allocs),
	OfferPage: webui.OfferFor("allocations", contexts.Allocs),
	New:       func() cli.Runner { return new(allocStatus) },
}

type allocStatus struct {
	short, stats bool
	data         cli.DataFlags
}

func (o *allocStatus) Flags(f *cli.FlagSet) {
	f.Bool(&o.short, "short", "Show one line for each task.")
	f.Bool(&o.stats, "stats", "Show the tasks' use of resources in detail.")
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *allocStatus) Run(c *cli.Call, args []string) error {
	if len(args) == 0 {
		return o.list(c)
	}
	alloc, err := lookup.Alloc(c, args[0])
	switch {
	case errors.Is(err, lookup.ErrAmbiguous) && !o.data.Wanted():
		// Upstream exits 0 for an ambiguous prefix, and people use that to list allocations.
		c.Println(err.Error())
		return nil
	case err != nil:
		return err
	case o.data.Wanted():
		return o.data.Print(c, (*lookup.AllocData)(alloc))
	case o.short:
		printShortAlloc(c, alloc)
		return nil
	default:
		return o.print(c, alloc)
	}
}

func (o *allocStatus) list(c *cli.Call) error {
	if !o.data.Wanted() {
		return cli.Usagef("This command takes one argument, <allocation>, unless -json or -t is given")
	}
	allocs, err := lookup.Get[[]*lookup.AllocStub](c, "/v1/allocations", c.Query(""))
	if err != nil {
		return cli.Failf("Error querying allocations: %w", err)
	}
	slices.SortStableFunc(allocs, lookup.NewestFirst)
	return o.data.Print(c, lookup.StubsData(allocs))
}

func printShortAlloc(c *cli.Call, a *lookup.AllocInfo) {
	var p format.Pairs
	p.Add("ID", a.ID)
	p.Add("Name", a.Name)
	p.Add("Created", c.When(a.CreateTime))
	p.Add("Modified", c.When(a.ModifyTime))
	p.AddIfSet("Waiting For", a.WaitingFor)
	c.Println(p.String())

	table := format.NewTable("Name|State|Last Event|Time|Lifecycle")
	for _, task := range reportedTasks(a) {
		state, last := a.TaskStates[task.Name], &api.TaskEvent{}
		if n := len(state.Events); n > 0 {
			last = state.Events[n-1]
		}
		table.Row(task.Name, state.State, last.Type, format.Timestamp(last.Time), cmp.Or(lifecycleText(task), "main"))
	}
	c.Section("Tasks", table.String())
}

func (o *allocStatus) print(c *cli.Call, a *lookup.AllocInfo) error {
	c.Println(allocFields(c, a).String())
	printAllocAddresses(c, a)

	ctx, cancel := context.WithTimeout(c.Ctx, show.NodeTimeout)
	defer cancel()
	printAllocChecks(c, ctx, a)
	usage, statsErr := c.Client.Allocations().Stats(&a.Allocation, c.Query(a.Namespace).WithContext(ctx))
	for _, task := range reportedTasks(a) {
		printTask(c, a, task, ptr.Deref(usage.Tasks[task.Name]).ResourceUsage, o.stats)
	}
	if c.Verbose() && a.Metrics != nil {
		c.Section("Placement Metrics", show.PlacementMetrics(a.Metrics))
	}
	if o.stats && statsErr != nil {
		return show.StatsError(statsErr)
	}
	return nil
}

func allocFields(c *cli.Call, a *lookup.AllocInfo) (p format.Pairs) {
	p.Add("ID", a.ID)
	p.Add("Eval ID", c.ID(a.EvalID))
	p.Add("Name", a.Name)
	p.Add("Node ID", c.ID(a.NodeID))
	p.Add("Node Name", a.NodeName)
	p.Add("Job ID", a.JobID)
	p.Add("Job Version", ptr.Deref(ptr.Deref(a.Job).Version))
	p.Add("Client Status", a.ClientStatus)
	p.Add("Client Description", a.ClientDescription)
	p.Add("Desired Status", a.DesiredStatus)
	p.Add("Desired Description", a.DesiredDescription)
	p.AddIfSet("Waiting For", a.WaitingFor)
	p.Add("Created", c.When(a.CreateTime))
	p.Add("Modified", c.When(a.ModifyTime))
	if a.DeploymentID != "" {
		status, health := ptr.Deref(a.DeploymentStatus), "unset"
		if status.Healthy != nil {
			health = map[bool]string{true: "healthy", false: "unhealthy"}[*status.Healthy]
		}
		p.Add("Deployment ID", c.ID(a.DeploymentID))
		p.Add("Deployment Health", health)
		if status.Canary {
			p.Add("Canary", true)
		}
	}
	p = append(p, rescheduleFields(c, a)...)
	if m := a.Metrics; c.Verbose() && m != nil {
		p.Add("Evaluated Nodes", m.NodesEvaluated)
		p.Add("Filtered Nodes", m.NodesFiltered)
		p.Add("Exhausted Nodes", m.NodesExhausted)
		p.Add("Allocation Time", m.AllocationTime)
		p.Add("Failures", m.CoalescedFailures)
	}
	return p
}

func rescheduleFields(c *cli.Call, a *lookup.AllocInfo) (p format.Pairs) {
	policy := ptr.Deref(a.Group().ReschedulePolicy)
	if a.RescheduleTracker != nil && len(a.RescheduleTracker.Events) > 0 && ptr.Deref(policy.Attempts) > 0 && policy.Interval != nil {
		used, allowed := a.RescheduleInfo(time.Unix(0, a.ModifyTime))
		p.Add("Reschedule Attempts", fmt.Sprintf("%d/%d", used, allowed))
	}
	p.AddIfSet("Replacement Alloc ID", c.ID(a.NextAllocation))
	if a.FollowupEvalID != "" {
		// The evaluation may have been collected; then there is nothing to wait for.
		eval, _, err := c.Client.Evaluations().Info(a.FollowupEvalID, c.Query(a.Namespace))
		if now := time.Now(); err == nil && eval.WaitUntil.After(now) {
			p.Add("Reschedule Eligibility", format.Relative(eval.WaitUntil, now))
		}
	}
	return p
}

func printAllocAddresses(c *cli.Call, a *lookup.AllocInfo) {
	shared := ptr.Deref(a.AllocatedResources).Shared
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
		c.Section(heading, table.String())
	}
}

// printAllocChecks shows the results of service checks, if the node has any to give.
func printAllocChecks(c *cli.Call, ctx context.Context, a *lookup.AllocInfo) {
	group := a.Group()
	if len(group.Services) == 0 && !slices.ContainsFunc(group.Tasks, func(t *api.Task) bool { return len(t.Services) > 0 }) {
		return
	}
	checks, err := c.Client.Allocations().Checks(a.ID, c.Query(a.Namespace).WithContext(ctx))
	if err != nil || len(checks) == 0 {
		return
	}
	table := format.NewTable("Service|Task|Name|Mode|Status")
	for _, check := range slices.SortedFunc(maps.Values(checks), func(a, b api.AllocCheckStatus) int {
		return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Task, b.Task), cmp.Compare(a.Check, b.Check))
	}) {
		table.Row(check.Service, cmp.Or(check.Task, "(group)"), check.Check, check.Mode, check.Status)
	}
	c.Section("Nomad Service Checks:", table.String())
}
