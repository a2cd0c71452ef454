package state

import (
	"github.com/hashicorp/go-memdb"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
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

// Change is one row's change. Before is nil for a new row, After for a deleted one.
type Change[T any] struct{ Before, After *T }

// Row is the row as it was last seen.
func (c Change[T]) Row() *T {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Commit is what one raft entry changed.
type Commit struct {
	Index   uint64
	Command model.Command

	Jobs        []Change[model.Job]
	Summaries   []Change[model.JobSummary]
	Evals       []Change[model.Evaluation]
	Deployments []Change[model.Deployment]
	Allocs      []Change[model.Allocation]
	Nodes       []Change[model.Node]
	NodePools   []Change[api.NodePool]
	Services    []Change[api.ServiceRegistration]

	after *View
}

// View returns the state right after the commit.
func (c *Commit) View() *View { return c.after.Unwatched() }

func (s *Store) publish(w *write, cmd model.Command) {
	commit := &Commit{Index: w.index, Command: cmd, after: s.View()}
	for _, change := range w.txn.Changes() {
		switch change.Table {
		case jobs.name:
			addChange(&commit.Jobs, change)
		case summaries.name:
			addChange(&commit.Summaries, change)
		case evals.name:
			addChange(&commit.Evals, change)
		case deployments.name:
			addChange(&commit.Deployments, change)
		case allocs.name:
			addChange(&commit.Allocs, change)
		case nodes.name:
			addChange(&commit.Nodes, change)
		case pools.name:
			addChange(&commit.NodePools, change)
		case services.name:
			addChange(&commit.Services, change)
		}
	}
	s.feed.Committed(commit)
}

func addChange[T any](list *[]Change[T], change memdb.Change) {
	before, _ := change.Before.(*T)
	after, _ := change.After.(*T)
	*list = append(*list, Change[T]{before, after})
}
