package state

import (
	"fmt"

	"github.com/drover/drover/model"
)

// apply carries out a command of any kind that model lists.
func (w *write) apply(cmd model.Command) error {
	switch cmd := cmd.(type) {
	case *model.RegisterJob:
		return registerJob(w, cmd)
	case *model.StopJob:
		return stopJob(w, cmd)
	case *model.EvaluateJob:
		return evaluateJob(w, cmd)
	case *model.MarkJobStable:
		return markJobStable(w, cmd)
	case *model.TagJobVersion:
		return tagJobVersion(w, cmd)
	case *model.RecordScaling:
		return recordScaling(w, cmd)
	case *model.CommitPlans:
		return commitPlans(w, cmd)
	case *model.TransitionAllocs:
		return transitionAllocs(w, cmd)
	case *model.ReportAllocs:
		return reportAllocs(w, cmd)
	case *model.RegisterNode:
		return registerNode(w, cmd)
	case *model.ExpireNodes:
		return expireNodes(w, cmd)
	case *model.EvaluateNode:
		return w.withNode(cmd.NodeID, w.evaluateNode)
	case *model.PurgeNode:
		return w.withNode(cmd.NodeID, func(node *model.Node) { purgeNode(w, node) })
	case *model.SetNodeEligibility:
		return setNodeEligibility(w, cmd)
	case *model.SetNodeDrain:
		return setNodeDrain(w, cmd)
	case *model.FinishDrain:
		return finishDrain(w, cmd)
	case *model.SetDeploymentStatus:
		return setDeploymentStatus(w, cmd)
	case *model.PromoteDeployment:
		return promoteDeployment(w, cmd)
	case *model.SetAllocHealth:
		return setAllocHealth(w, cmd)
	case *model.Collect:
		return collect(w, cmd)
	case *model.PutNamespace:
		return putNamespace(w, cmd)
	case *model.DeleteNamespace:
		return deleteNamespace(w, cmd)
	case *model.PutNodePool:
		return putNodePool(w, cmd)
	case *model.DeleteNodePool:
		return deleteNodePool(w, cmd)
	case *model.InitCluster:
		return initCluster(w, cmd)
	case *model.SetClusterVersion:
		return setClusterVersion(w, cmd)
	case *model.SetSchedulerConfig:
		return setSchedulerConfig(w, cmd)
	case *model.SetAutopilotConfig:
		return setAutopilotConfig(w, cmd)
	case *model.PutACLPolicy:
		return putACLPolicy(w, cmd)
	case *model.DeleteACLPolicy:
		return deleteACLPolicy(w, cmd)
	case *model.PutACLRole:
		return putACLRole(w, cmd)
	case *model.DeleteACLRole:
		return deleteACLRole(w, cmd)
	case *model.CreateACLToken:
		return createACLToken(w, cmd)
	case *model.UpdateACLToken:
		return updateACLToken(w, cmd)
	case *model.DeleteACLTokens:
		return deleteACLTokens(w, cmd)
	case *model.PutOneTimeToken:
		return putOneTimeToken(w, cmd)
	case *model.SpendOneTimeToken:
		return spendOneTimeToken(w, cmd)
	case *model.RecordCSIAttachment:
		return recordCSIAttachment(w, cmd)
	case *model.DetachCSIVolume:
		return detachCSIVolume(w, cmd)
	case *model.TakeCSIClaim:
		return takeCSIClaim(w, cmd)
	case *model.ReleaseCSIClaim:
		return releaseCSIClaim(w, cmd)
	case *model.RecordStorageEvent:
		return recordStorageEvent(w, cmd)
	case *model.PutCSIVolume:
		return putCSIVolume(w, cmd)
	case *model.DeleteCSIVolume:
		return deleteCSIVolume(w, cmd)
	case *model.PutDynamicVolume:
		return putDynamicVolume(w, cmd)
	case *model.DeleteDynamicVolume:
		return deleteDynamicVolume(w, cmd)
	case *model.AddRootKey:
		return addRootKey(w, cmd)
	case *model.AdvanceRootKey:
		return advanceRootKey(w, cmd)
	case *model.RemoveRootKey:
		return removeRootKey(w, cmd)
	case *model.UseRootKey:
		return useRootKey(w, cmd)
	case *model.DeleteService:
		return deleteService(w, cmd)
	case *model.PutVariable:
		return putVariable(w, cmd)
	case *model.DeleteVariable:
		return deleteVariable(w, cmd)
	case *model.ReleaseLock:
		return releaseLock(w, cmd)
	case *model.ResealVariables:
		return resealVariables(w, cmd)
	}
	return fmt.Errorf("the state store cannot apply %T", cmd)
}
