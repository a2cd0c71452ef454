// Package show builds the tables and sections that more than one group of commands prints.
package show

import (
	"strconv"

	"github.com/drover/drover/model"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// JobStatus is the status as shown, which tells a stopped job that has ended from one
// that is still stopping.
func JobStatus(status string, stopped bool) string {
	switch {
	case !stopped:
		return status
	case status == model.JobDead:
		return "dead (stopped)"
	default:
		return "stopping"
	}
}

// JobTable lists jobs.
func JobTable(c *cli.Call, jobs []*api.JobListStub) string {
	table := format.NewTable("ID|Namespace|Type|Priority|Status|Submit Date")
	table.ShowIf(c.AllNamespaces(), "Namespace")
	for _, job := range jobs {
		kind := job.Type
		if job.Periodic {
			kind += "/periodic"
		}
		if job.ParameterizedJob {
			kind += "/parameterized"
		}
		table.Row(job.ID, job.Namespace, kind, job.Priority, JobStatus(job.Status, job.Stop), format.Timestamp(job.SubmitTime))
	}
	return table.String()
}

// AllocTable lists allocations.
func AllocTable(c *cli.Call, allocs []*api.AllocationListStub) string {
	return AllocTableWithout(c, allocs)
}

// AllocTableWithout is AllocTable less the columns with the given headings.
func AllocTableWithout(c *cli.Call, allocs []*api.AllocationListStub, headings ...string) string {
	if len(allocs) == 0 {
		return "No allocations placed"
	}
	table := format.NewTable("ID|Eval ID|Node ID|Node Name|Task Group|Version|Desired|Status|Created|Modified")
	table.ShowIf(c.Verbose(), "Eval ID", "Node Name")
	table.ShowIf(false, headings...)
	for _, a := range allocs {
		table.Row(c.ID(a.ID), a.EvalID, c.ID(a.NodeID), a.NodeName, a.TaskGroup, a.JobVersion,
			a.DesiredStatus, a.ClientStatus, c.When(a.CreateTime), c.When(a.ModifyTime))
	}
	return table.String()
}

// NodeTable lists nodes.
func NodeTable(c *cli.Call, nodes []*api.NodeListStub) string {
	table := format.NewTable("ID|DC|Name|Class|Drain|Eligibility|Status")
	for _, n := range nodes {
		table.Row(c.ID(n.ID), n.Datacenter, n.Name, n.NodeClass, n.Drain, n.SchedulingEligibility, n.Status)
	}
	return table.String()
}

// EvalTable lists evaluations.
func EvalTable(c *cli.Call, evals []*api.Evaluation) string {
	table := format.NewTable("ID|Priority|Triggered By|Job ID|Namespace|Node ID|Status|Placement Failures")
	for _, e := range evals {
		table.Row(c.ID(e.ID), e.Priority, e.TriggeredBy, e.JobID, e.Namespace, c.ID(e.NodeID), e.Status, PlacementFailures(e))
	}
	return table.String()
}

// PlacementFailures is the value of an evaluation's "Placement Failures" column.
func PlacementFailures(eval *api.Evaluation) string {
	if eval.Status == api.EvalStatusBlocked {
		return "N/A - In Progress"
	}
	return strconv.FormatBool(len(eval.FailedTGAllocs) > 0)
}
