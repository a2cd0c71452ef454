package model

import "reflect"

// commandKinds gives each command its second byte in a raft entry. A number is never reused.
var commandKinds = map[byte]reflect.Type{
	1:  reflect.TypeFor[RegisterJob](),
	2:  reflect.TypeFor[StopJob](),
	3:  reflect.TypeFor[EvaluateJob](),
	4:  reflect.TypeFor[MarkJobStable](),
	5:  reflect.TypeFor[TagJobVersion](),
	6:  reflect.TypeFor[RecordScaling](),
	7:  reflect.TypeFor[CommitPlans](),
	8:  reflect.TypeFor[TransitionAllocs](),
	9:  reflect.TypeFor[ReportAllocs](),
	10: reflect.TypeFor[RegisterNode](),
	11: reflect.TypeFor[ExpireNodes](),
	12: reflect.TypeFor[EvaluateNode](),
	13: reflect.TypeFor[PurgeNode](),
	14: reflect.TypeFor[SetNodeEligibility](),
	15: reflect.TypeFor[SetNodeDrain](),
	16: reflect.TypeFor[FinishDrain](),
	17: reflect.TypeFor[SetDeploymentStatus](),
	18: reflect.TypeFor[PromoteDeployment](),
	19: reflect.TypeFor[SetAllocHealth](),
	20: reflect.TypeFor[Collect](),
	21: reflect.TypeFor[PutNamespace](),
	22: reflect.TypeFor[DeleteNamespace](),
	23: reflect.TypeFor[PutNodePool](),
	24: reflect.TypeFor[DeleteNodePool](),
	25: reflect.TypeFor[InitCluster](),
	26: reflect.TypeFor[SetSchedulerConfig](),
	27: reflect.TypeFor[SetAutopilotConfig](),

	// Volumes have 40 to 69.
	40: reflect.TypeFor[PutCSIVolume](),
	41: reflect.TypeFor[DeleteCSIVolume](),
	42: reflect.TypeFor[TakeCSIClaim](),
	43: reflect.TypeFor[ReleaseCSIClaim](),
	44: reflect.TypeFor[RecordCSIAttachment](),
	45: reflect.TypeFor[DetachCSIVolume](),
	46: reflect.TypeFor[RecordStorageEvent](),
	60: reflect.TypeFor[PutDynamicVolume](),
	61: reflect.TypeFor[DeleteDynamicVolume](),

	// Variables and root keys have 70 to 89.
	70: reflect.TypeFor[PutVariable](),
	71: reflect.TypeFor[DeleteVariable](),
	72: reflect.TypeFor[ReleaseLock](),
	73: reflect.TypeFor[ResealVariables](),
	80: reflect.TypeFor[AddRootKey](),
	81: reflect.TypeFor[AdvanceRootKey](),
	82: reflect.TypeFor[RemoveRootKey](),
	83: reflect.TypeFor[UseRootKey](),

	// Services have 90 to 99.
	90: reflect.TypeFor[DeleteService](),

	// ACLs have 100 and up.
	100: reflect.TypeFor[PutACLPolicy](),
	101: reflect.TypeFor[DeleteACLPolicy](),
	102: reflect.TypeFor[PutACLRole](),
	103: reflect.TypeFor[DeleteACLRole](),
	104: reflect.TypeFor[CreateACLToken](),
	105: reflect.TypeFor[UpdateACLToken](),
	106: reflect.TypeFor[DeleteACLTokens](),
	107: reflect.TypeFor[PutOneTimeToken](),
	108: reflect.TypeFor[SpendOneTimeToken](),
}
