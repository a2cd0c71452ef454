package transfer

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
)

// A LiveJob is a job that may run a task after a takeover.
type LiveJob struct {
	Ref
	Spec *api.Job
	// Here says that it has an allocation on the node whose configuration was checked.
	Here bool
}

// Add notes what another check found.
func (c *Check) Add(ref Ref, verdict Verdict, format string, args ...any) {
	c.Entries = append(c.Entries, ref.entry(verdict, format, args...))
}

// Live is Cluster for a takeover. The caller reads the state from a snapshot, and gives its jobs
// and the configuration of the server that it runs on.
func (c *Check) Live(ctx context.Context, client *api.Client, settings *config.Config, jobs []LiveJob) (err error) {
	s := new(source)
	if s.reader, err = newReader(ctx, "cluster", client); err != nil {
		return err
	}
	here := new(Check)
	here.useClient(settings)
	c.client = nil
	if err := c.readSourceSettings(ctx, s); err != nil {
		return err
	}
	if err := c.nodes(ctx, s); err != nil {
		return err
	}
	if err := s.listUncopied(ctx); err != nil {
		return err
	}
	c.Entries = append(c.Entries, slices.DeleteFunc(s.notes, func(e Entry) bool { return e.Kind == kindAutopilot })...)
	here.InPlace, here.limits, here.oversubscribed = true, c.limits, c.oversubscribed
	for _, job := range jobs {
		entries := here.validate(job.Ref, job.Spec)
		if !job.Here {
			entries = excuse(c.validate(job.Ref, job.Spec), entries)
		}
		c.Entries = append(c.Entries, entries...)
	}
	c.Examined += len(jobs)
	return nil
}

// excuse turns into a warning each refusal that the given configuration does not share. Nodes do not
// show an allowance that only Drover knows, so this is how an operator says that they will have it.
func excuse(byNodes, byConfig []Entry) []Entry {
	for i, entry := range byNodes {
		if entry.Verdict == Refused && !slices.Contains(byConfig, entry) {
			byNodes[i] = entry.entry(Warning, "%s. This agent's configuration allows it; the job's nodes need the same", entry.Detail)
		}
	}
	return byNodes
}
