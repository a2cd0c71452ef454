package scheduler

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// standsAside reports whether an allocation is on a silent node and is to be
// replaced while it waits.
func standsAside(alloc *model.Allocation) bool {
	return alloc.Disconnected() && !alloc.Job.RunsOnEveryNode() && alloc.Group().Disconnect.Replace
}

// expire gives up a disconnected allocation whose time is over, and otherwise
// has the job looked at again then.
func (g *group) expire(alloc *model.Allocation) (expired bool) {
	if !alloc.Disconnected() {
		return false
	}
	if deadline := alloc.DisconnectedAt.Add(alloc.LostAfter()); g.now.Before(deadline) {
		g.delays = append(g.delays, delay{alloc, model.TriggerDisconnectTimeout, deadline})
		return false
	}
	g.stop(alloc, model.AllocStop{Description: stopLost, Lost: true})
	return true
}

// waitsForLostNode holds a replacement back until stop_on_client_after has made
// the silent client stop the original. A client that returns sooner gets as long
// again to confirm the stop.
func (g *group) waitsForLostNode(lost *model.Allocation) bool {
	if lost == nil || !lost.Lost || !lost.MayRun() {
		return false
	}
	disconnect, h := lost.Group().Disconnect, g.host(lost.NodeID)
	if disconnect.StopOnClientAfter <= 0 || h == nil {
		return false
	}
	stopped := h.StatusUpdatedAt.Add(disconnect.StopOnClientAfter)
	if !g.now.Before(stopped) {
		return false
	}
	g.delays = append(g.delays, delay{lost, model.TriggerAllocReschedule, stopped})
	return true
}

// keepOne settles which of two wanted allocations keeps a slot: one that is
// back from a silent node or its replacement, or else an old one or the canary
// that was promoted to succeed it.
func (g *group) keepOne(older, newer *model.Allocation) *model.Allocation {
	reconnected := older.Next != "" && newer.Previous != ""
	preference := cmp.Or(
		compareBools(g.hasFinished(older), g.hasFinished(newer)),
		compareBools(!older.Released(), !newer.Released()),
		compareBools(!older.Transition.Migrate, !newer.Transition.Migrate),
		compareBools(!g.isOutdated(older), !g.isOutdated(newer)),
	)
	winner, loser := newer, older
	if preference > 0 || preference == 0 && reconnected && g.prefersOriginal(older, newer) {
		winner, loser = older, newer
	}
	// Work that was done twice stays on record as done.
	if g.hasFinished(loser) {
		return winner
	}
	description := stopNotNeeded
	if reconnected {
		description = stopReconnected
		g.counts.Reconnect++
	}
	g.stop(loser, model.AllocStop{Description: description})
	g.counts.Stop++
	return winner
}

func (g *group) prefersOriginal(original, replacement *model.Allocation) bool {
	switch g.spec.Disconnect.Reconcile {
	case api.ReconcileOptionKeepOriginal:
		return true
	case api.ReconcileOptionKeepReplacement:
		return false
	case api.ReconcileOptionLongestRunning:
		return !g.runningSince(original).After(g.runningSince(replacement))
	}
	return cmp.Or(
		compareBools(isRunning(original), isRunning(replacement)),
		cmp.Compare(placementScore(original), placementScore(replacement)),
	) >= 0
}

func isRunning(alloc *model.Allocation) bool {
	return alloc.ClientStatus() == api.AllocClientStatusRunning
}

// runningSince goes by the leader task, or else by the task that has run longest.
func (g *group) runningSince(alloc *model.Allocation) time.Time {
	since := g.now
	for _, task := range alloc.Group().Tasks {
		state := alloc.Observed.Tasks[task.Name]
		if state == nil || state.State != model.TaskRunning {
			continue
		}
		started := state.StartedAt
		if state.LastRestart.After(started) {
			started = state.LastRestart
		}
		if task.Leader {
			return started
		}
		if started.Before(since) {
			since = started
		}
	}
	return since
}

func placementScore(alloc *model.Allocation) float64 {
	if alloc.Metrics == nil || len(alloc.Metrics.ScoreMetaData) == 0 {
		return 0
	}
	return alloc.Metrics.ScoreMetaData[0].NormScore
}
