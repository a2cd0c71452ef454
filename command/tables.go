package command

import (
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

const jobDead = "dead"

// jobStatusText tells a stopped job that has ended from one that is still ending.
func jobStatusText(status string, stopped bool) string {
	switch {
	case !stopped:
		return status
	case status == jobDead:
		return "dead (stopped)"
	default:
		return "stopping"
	}
}

func (c *call) jobTable(jobs []*api.JobListStub) string {
	table := format.NewTable("ID|Namespace|Type|Priority|Status|Submit Date")
	table.ShowIf(c.allNamespaces(), "Namespace")
	for _, job := range jobs {
		kind := job.Type
		if job.Periodic {
			kind += "/periodic"
		}
		if job.ParameterizedJob {
			kind += "/parameterized"
		}
		table.Row(job.ID, job.Namespace, kind, job.Priority, jobStatusText(job.Status, job.Stop), timestamp(job.SubmitTime))
	}
	return table.String()
}

func (c *call) allocTable(allocs []*api.AllocationListStub) string {
	return c.allocTableWithout(allocs)
}

// allocTableWithout is allocTable less the columns with the given headings.
func (c *call) allocTableWithout(allocs []*api.AllocationListStub, headings ...string) string {
	if len(allocs) == 0 {
		return "No allocations placed"
	}
	table := format.NewTable("ID|Eval ID|Node ID|Node Name|Task Group|Version|Desired|Status|Created|Modified")
	table.ShowIf(c.verbose(), "Eval ID", "Node Name")
	table.ShowIf(false, headings...)
	for _, a := range allocs {
		table.Row(c.id(a.ID), a.EvalID, c.id(a.NodeID), a.NodeName, a.TaskGroup, a.JobVersion,
			a.DesiredStatus, a.ClientStatus, c.when(a.CreateTime), c.when(a.ModifyTime))
	}
	return table.String()
}

func (c *call) nodeTable(nodes []*api.NodeListStub) string {
	table := format.NewTable("ID|DC|Name|Class|Drain|Eligibility|Status")
	for _, n := range nodes {
		table.Row(c.id(n.ID), n.Datacenter, n.Name, n.NodeClass, n.Drain, n.SchedulingEligibility, n.Status)
	}
	return table.String()
}

func (c *call) evalTable(evals []*api.Evaluation) string {
	table := format.NewTable("ID|Priority|Triggered By|Job ID|Namespace|Node ID|Status|Placement Failures")
	for _, e := range evals {
		table.Row(c.id(e.ID), e.Priority, e.TriggeredBy, e.JobID, e.Namespace, c.id(e.NodeID), e.Status, placementFailuresText(e))
	}
	return table.String()
}

func placementFailuresText(eval *api.Evaluation) string {
	if eval.Status == api.EvalStatusBlocked {
		return "N/A - In Progress"
	}
	return strconv.FormatBool(len(eval.FailedTGAllocs) > 0)
}
