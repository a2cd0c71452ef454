package model

import "reflect"

// commandKinds gives each command its second byte in a raft entry. A number is never
// reused. The argument is the cluster version that the kind came with.
var commandKinds = map[byte]commandKind{
	1:  since[RegisterJob](1),
	2:  since[StopJob](1),
	3:  since[EvaluateJob](1),
	4:  since[MarkJobStable](1),
	5:  since[TagJobVersion](1),
	6:  since[RecordScaling](1),
	7:  since[CommitPlans](1),
	8:  since[TransitionAllocs](1),
	9:  since[ReportAllocs](1),
	10: since[RegisterNode](1),
	11: since[ExpireNodes](1),
	12: since[EvaluateNode](1),
	13: since[PurgeNode](1),
	14: since[SetNodeEligibility](1),
	15: since[SetNodeDrain](1),
	16: since[FinishDrain](1),
	17: since[SetDeploymentStatus](1),
	18: since[PromoteDeployment](1),
	19: since[SetAllocHealth](1),
	20: since[Collect](1),
	21: since[PutNamespace](1),
	22: since[DeleteNamespace](1),
	23: since[PutNodePool](1),
	24: since[DeleteNodePool](1),
	25: since[InitCluster](1),
	26: since[SetSchedulerConfig](1),
	27: since[SetAutopilotConfig](1),
	28: since[SetClusterVersion](2),

	// Volumes have 40 to 69.
	40: since[PutCSIVolume](1),
	41: since[DeleteCSIVolume](1),
	42: since[TakeCSIClaim](1),
	43: since[ReleaseCSIClaim](1),
	44: since[RecordCSIAttachment](1),
	45: since[DetachCSIVolume](1),
	46: since[RecordStorageEvent](1),
	60: since[PutDynamicVolume](1),
	61: since[DeleteDynamicVolume](1),

	// Variables and root keys have 70 to 89.
	70: since[PutVariable](1),
	71: since[DeleteVariable](1),
	72: since[ReleaseLock](1),
	73: since[ResealVariables](1),
	80: since[AddRootKey](1),
	81: since[AdvanceRootKey](1),
	82: since[RemoveRootKey](1),
	83: since[UseRootKey](1),

	// Services have 90 to 99.
	90: since[DeleteService](1),

	// ACLs have 100 and up.
	100: since[PutACLPolicy](1),
	101: since[DeleteACLPolicy](1),
	102: since[PutACLRole](1),
	103: since[DeleteACLRole](1),
	104: since[CreateACLToken](1),
	105: since[UpdateACLToken](1),
	106: since[DeleteACLTokens](1),
	107: since[PutOneTimeToken](1),
	108: since[SpendOneTimeToken](1),
}

type commandKind struct {
	reflect.Type
	since ClusterVersion
}

func since[T any](version ClusterVersion) commandKind {
	return commandKind{reflect.TypeFor[T](), version}
}

func kindOf(commandType reflect.Type) (number byte, kind commandKind, known bool) {
	for number, kind := range commandKinds {
		if kind.Type == commandType {
			return number, kind, true
		}
	}
	return 0, commandKind{}, false
}
