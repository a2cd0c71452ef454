package state

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// keptNodeEvents includes the first, which records the registration.
const keptNodeEvents = 10

const lostDescription = "alloc is lost since its node is down"

var errNodeNotFound = model.NotFound.Errorf("node not found")

func (w *write) withNode(id string, act func(*model.Node)) error {
	node := w.Node(id)
	if node == nil {
		return errNodeNotFound
	}
	act(node)
	return nil
}

func (w *write) putNode(node *model.Node) {
	if stored := w.Node(node.ID); stored != nil && stored.Schedulable() && !node.Schedulable() {
		evaluateSystemDeployments(w)
	}
	node.ModifyIndex = w.index
	before := w.Node(node.ID)
	nodes.Put(w.txn, node)
	w.nodeChanged(before, node)
	// Also a node that closes: a job that runs on every node stops waiting for it.
	w.capacityGrew()
}

// evaluateSystemDeployments lets their goals follow the number of open nodes.
func evaluateSystemDeployments(w *write) {
	for _, deployment := range w.ActiveDeployments() {
		if job := w.Job(deployment.JobKey()); job != nil && job.RunsOnEveryNode() {
			w.evaluateDeployment(deployment)
		}
	}
}

func (w *write) addNodeEvent(node *model.Node, subsystem, message string) {
	event := api.NodeEvent{Subsystem: subsystem, Message: message, Timestamp: w.now, CreateIndex: w.index}
	node.Events = append(slices.Clone(node.Events), event)
	if len(node.Events) > keptNodeEvents {
		node.Events = slices.Delete(node.Events, 1, 2)
	}
}

func setNodeStatus(w *write, node *model.Node, status, message string) {
	node.Status, node.StatusUpdatedAt = status, w.now
	w.addNodeEvent(node, api.NodeEventSubsystemCluster, message)
}

func registerNode(w *write, cmd *model.RegisterNode) error {
	node := &model.Node{SecretHash: cmd.SecretHash, CreateIndex: w.index}
	if stored := w.Node(cmd.Facts.ID); stored != nil {
		if stored.SecretHash != cmd.SecretHash {
			return model.ErrNodeTaken(stored.ID)
		}
		endWaitForSwap(w, stored)
		node = edit(w.Node(stored.ID))
	}
	if node.Unswapped {
		node.Unswapped, node.StatusDescription = false, ""
		w.addNodeEvent(node, api.NodeEventSubsystemCluster, "Node swapped to Drover")
	}
	node.NodeFacts = cmd.Facts
	if node.Status == "" {
		setNodeStatus(w, node, api.NodeStatusReady, "Node registered")
	} else if !node.Ready() {
		setNodeStatus(w, node, api.NodeStatusReady, "Node re-registered")
	}
	if w.NodePool(node.Pool) == nil {
		storePool(w, api.NodePool{Name: node.Pool})
	}
	w.putNode(node)
	for _, alloc := range w.AllocsByNode(node.ID) {
		w.changeAlloc(alloc.ID, func(a *model.Allocation) bool {
			disconnected := a.Disconnected()
			a.DisconnectedAt = time.Time{}
			return disconnected
		})
	}
	w.evaluateNode(node)
	return nil
}

// evaluateNode evaluates every job that a change to the node may concern.
func (w *write) evaluateNode(node *model.Node) {
	var concerned []model.JobKey
	for _, alloc := range w.AllocsByNode(node.ID) {
		if (alloc.Wanted() || waitsForSilentNode(w, alloc)) && !alloc.Released() || node.Schedulable() && needsRerunOnNode(w, alloc) {
			concerned = append(concerned, alloc.JobKey())
		}
	}
	for job := range jobs.Scan(w.txn, byKind, key(kindSystem)) {
		concerned = append(concerned, job.JobKey)
	}
	for _, k := range concerned {
		w.evaluate(k, model.TriggerNodeUpdate, func(eval *model.Evaluation) {
			eval.NodeID, eval.NodeModifyIndex = node.ID, w.index
		})
	}
}

// needsRerunOnNode reports whether a sysbatch allocation was cut short, or belongs
// to an older version, and has no successor. No other node can do its work.
func needsRerunOnNode(w *write, alloc *model.Allocation) bool {
	if alloc.Job.Type() != api.JobTypeSysbatch || alloc.Next != "" {
		return false
	}
	job := w.Job(alloc.JobKey())
	return job != nil && !job.Stop && (!alloc.Wanted() || alloc.JobModifyIndex != job.JobModifyIndex)
}

// waitsForSilentNode reports whether an allocation becomes disconnected, rather than
// lost, when its node misses its heartbeat.
func waitsForSilentNode(w *write, alloc *model.Allocation) bool {
	if w.ClusterVersion() < 2 {
		return alloc.SurvivesDisconnect()
	}
	// The node may not have heard of the stop, and a loss would start the successor.
	handingOver := alloc.Assigned() && alloc.Replaced() && !alloc.Job.RunsOnEveryNode()
	switch group := alloc.Group(); {
	case group.SelfStopTime() > 0:
		return handingOver
	case alloc.Observed.Seq == 0 && (alloc.Job.RunsOnEveryNode() || group.Disconnect.Replace && !group.Reschedule.Disabled()):
		// It was probably placed on a node that had already fallen silent. But only the
		// report may be missing, so one that must not run twice waits like any other.
		return false
	default:
		return alloc.SurvivesDisconnect() || handingOver && alloc.LostAfter() > 0 && group.Reschedule.Disabled()
	}
}

func expireNodes(w *write, cmd *model.ExpireNodes) error {
	for _, id := range cmd.NodeIDs {
		stored := w.Node(id)
		if stored == nil || !stored.Ready() || stored.Unswapped {
			continue
		}
		w.evaluateNode(stored)
		status := api.NodeStatusDown
		for _, alloc := range w.AllocsByNode(id) {
			w.changeAlloc(alloc.ID, func(a *model.Allocation) bool {
				switch {
				case a.Released():
					return false
				case waitsForSilentNode(w, a):
					a.DisconnectedAt, status = w.now, api.NodeStatusDisconnected
				default:
					markLost(a, lostDescription)
				}
				return true
			})
		}
		node := edit(stored)
		setNodeStatus(w, node, status, "Node heartbeat missed")
		w.putNode(node)
	}
	return nil
}

// markDownIfUnawaited turns a disconnected node into a down one once no
// allocation is waiting for it.
func markDownIfUnawaited(w *write, id string) {
	stored := w.Node(id)
	if stored == nil || stored.Status != api.NodeStatusDisconnected || slices.ContainsFunc(w.AllocsByNode(id), (*model.Allocation).Disconnected) {
		return
	}
	node := edit(stored)
	setNodeStatus(w, node, api.NodeStatusDown, "No allocation waits for the node any longer")
	w.putNode(node)
}

func purgeNode(w *write, node *model.Node) {
	endWaitForSwap(w, node)
	w.evaluateNode(node)
	nodes.Delete(w.txn, node)
	w.nodeChanged(node, nil)
	w.capacityGrew()
	for _, alloc := range w.AllocsByNode(node.ID) {
		w.changeAlloc(alloc.ID, func(a *model.Allocation) bool {
			if a.Released() {
				return false
			}
			markLost(a, lostDescription)
			return true
		})
	}
}

func setNodeEligibility(w *write, cmd *model.SetNodeEligibility) error {
	stored := w.Node(cmd.NodeID)
	switch {
	case stored == nil:
		return errNodeNotFound
	case stored.Drain != nil && cmd.Eligible:
		return model.Conflict.Errorf("can not set node's scheduling eligibility to eligible while it is draining")
	case stored.Ineligible != cmd.Eligible:
		return nil
	}
	node := edit(stored)
	node.Ineligible = !cmd.Eligible
	if cmd.Eligible {
		w.addNodeEvent(node, api.NodeEventSubsystemCluster, "Node marked as eligible for scheduling")
		w.evaluateNode(node)
	} else {
		w.addNodeEvent(node, api.NodeEventSubsystemCluster, "Node marked as ineligible for scheduling")
	}
	w.putNode(node)
	return nil
}
