package state

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// A Feed hears of every change to a store. Its methods run on the goroutine
// that applies commands, so they must neither block nor do much.
type Feed interface {
	Committed(*Commit)
	// Restored says that a snapshot, which ends at index, replaced the state.
	Restored(index uint64)
}

// SetFeed must come before the first Apply or Restore.
func (s *Store) SetFeed(feed Feed) { s.feed = feed }

// Commit is what one raft entry changed.
type Commit struct {
	Index   uint64
	Command model.Command

	Jobs        []table.Change[model.Job]
	Summaries   []table.Change[model.JobSummary]
	Evals       []table.Change[model.Evaluation]
	Deployments []table.Change[model.Deployment]
	Allocs      []table.Change[model.Allocation]
	Nodes       []table.Change[model.Node]
	NodePools   []table.Change[api.NodePool]
	Services    []table.Change[api.ServiceRegistration]

	after *View
}

// View returns the state right after the commit.
func (c *Commit) View() *View { return c.after.Unwatched() }

func (s *Store) publish(w *write, cmd model.Command) {
	s.feed.Committed(&Commit{
		Index: w.index, Command: cmd, after: s.View(),
		Jobs:        jobs.Changes(w.txn),
		Summaries:   summaries.Changes(w.txn),
		Evals:       evals.Changes(w.txn),
		Deployments: deployments.Changes(w.txn),
		Allocs:      allocs.Changes(w.txn),
		Nodes:       nodes.Changes(w.txn),
		NodePools:   pools.Changes(w.txn),
		Services:    services.Changes(w.txn),
	})
}
