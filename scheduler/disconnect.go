package scheduler

import (
	"cmp"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// expireDisconnected marks a disconnected allocation as lost once lost_after has
// passed, or its client has stopped it. Before that, it asks for an evaluation at that time.
func (e *evaluation) expireDisconnected(alloc *model.Allocation) (expired bool) {
	if !alloc.Disconnected() {
		return false
	}
	if deadline := alloc.DisconnectedAt.Add(max(alloc.LostAfter(), alloc.Group().SelfStopTime())); e.now.Before(deadline) {
		e.followups = append(e.followups, followup{alloc, model.TriggerDisconnectTimeout, deadline})
		return false
	}
	e.stop(alloc, model.AllocStop{Description: stopLost, Lost: true})
	return true
}

// waitsForLostNode holds a replacement back until stop_on_client_after has made
// the silent client stop the original, with all its delays. A client that returns
// sooner gets as long again to confirm the stop.
func (e *evaluation) waitsForLostNode(lost *model.Allocation) bool {
	if lost == nil || !lost.Lost || !lost.MayRun() {
		return false
	}
	wait, node := lost.Group().SelfStopTime(), e.inventory.Node(lost.NodeID)
	if wait == 0 || node == nil {
		return false
	}
	stopped := node.StatusUpdatedAt.Add(wait)
	if !e.now.Before(stopped) {
		return false
	}
	e.followups = append(e.followups, followup{lost, model.TriggerAllocReschedule, stopped})
	return true
}

// resolveDuplicate returns which of two wanted allocations keeps their slot, and
// stops the other. A slot has two when an allocation returns from a silent node
// and meets its stand-in, or when a canary is promoted. A stand-in that runs is
// stopped only once the original's node has had time to report.
func (g *group) resolveDuplicate(older, newer *model.Allocation) *model.Allocation {
	reconnected := older.Next != "" && newer.Previous != ""
	// A promotion goes by the canary's verdict, which may be old.
	canaryIsDown := !reconnected && newer.Observed.Health != nil && !newer.Serving()
	preference := cmp.Or(
		compareBools(g.hasFinished(older), g.hasFinished(newer)),
		compareBools(!older.Released(), !newer.Released()),
		compareBools(!older.Transition.Migrate, !newer.Transition.Migrate),
		compareBools(reconnected && isRunning(older), reconnected && isRunning(newer)),
		compareBools(canaryIsDown && older.Serving(), false),
		compareBools(!g.isOutdated(older), !g.isOutdated(newer)),
		compareBools(!g.isOnDrainingNode(older), !g.isOnDrainingNode(newer)),
	)
	winner, loser := newer, older
	if preference > 0 || preference == 0 && reconnected && g.prefersOriginal(older, newer) {
		winner, loser = older, newer
	}
	if reconnected && winner == older && isRunning(newer) && g.hasJustReturned(older) {
		return newer
	}
	// If both have finished, neither needs a stop.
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

// returnGrace is how long a node that returns has to report what ended in its absence.
const returnGrace = 5 * time.Second

// hasJustReturned reports whether the allocation's status may still be the one from
// before its node fell silent. If so, it asks for an evaluation when that is over.
func (e *evaluation) hasJustReturned(alloc *model.Allocation) bool {
	node := e.inventory.Node(alloc.NodeID)
	if node == nil || !node.Ready() || alloc.Released() {
		return false
	}
	until := node.StatusUpdatedAt.Add(returnGrace)
	if !e.now.Before(until) {
		return false
	}
	e.followups = append(e.followups, followup{alloc, model.TriggerDisconnectTimeout, until})
	return true
}

// prefersOriginal applies the group's disconnect.reconcile setting.
func (g *group) prefersOriginal(original, replacement *model.Allocation) bool {
	switch g.spec.Disconnect.Reconcile {
	case api.ReconcileOptionKeepOriginal:
		return true
	case api.ReconcileOptionKeepReplacement:
		return false
	case api.ReconcileOptionLongestRunning:
		return !g.runningSince(original).After(g.runningSince(replacement))
	}
	return placementScore(original) >= placementScore(replacement)
}

func isRunning(alloc *model.Allocation) bool {
	return alloc.ClientStatus() == api.AllocClientStatusRunning
}

// runningSince goes by the leader task, or else by the task that has run longest.
func (e *evaluation) runningSince(alloc *model.Allocation) time.Time {
	since := e.now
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
