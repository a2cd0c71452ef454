package model

import "time"

// TakeoverStage is how far a takeover has come.
type TakeoverStage string

// The stages, in order.
const (
	// TakeoverUnmarked and TakeoverMarked are an agent of upstream's, before and after "migrate takeover".
	TakeoverUnmarked TakeoverStage = "unmarked"
	TakeoverMarked   TakeoverStage = "marked"
	// TakeoverWaiting is a server of Drover's that waits for the others.
	TakeoverWaiting  TakeoverStage = "waiting"
	TakeoverSwapping TakeoverStage = "swapping"
	TakeoverDone     TakeoverStage = "done"
	// TakeoverNone is a cluster of Drover's that has not come from upstream in place.
	TakeoverNone TakeoverStage = "none"
)

// TakeoverStatus is what "migrate status" shows. It is not stored.
type TakeoverStatus struct {
	Stage TakeoverStage
	// Time is when "migrate takeover" was run.
	Time time.Time `json:",omitzero"`
	// WaitingFor completes "Waiting for ..." at TakeoverWaiting.
	WaitingFor string `json:",omitempty"`
	// Leaderless says that upstream's agent has answered from a state that may be old.
	Leaderless bool `json:",omitempty"`
	// Servers and Nodes are those that are not swapped yet.
	Servers []string
	Nodes   []UnswappedNode
	// Jobs are those that wait for a swap, as far as the token may read them.
	Jobs []WaitingJob
}

// UnswappedNode is a node in a TakeoverStatus.
type UnswappedNode struct {
	ID, Name string
	// Allocations counts those that hold resources there.
	Allocations int
	Draining    bool
}

// WaitingJob is a job in a TakeoverStatus.
type WaitingJob struct {
	Namespace, ID string
	WaitingFor    string
}
