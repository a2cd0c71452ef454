// Package takeover has the status of a takeover, as the API sends it and "migrate status" shows it.
package takeover

import "time"

// Stage is how far a takeover has come.
type Stage string

// The stages, in order.
const (
	// Unmarked and Marked are an agent of upstream's, before and after "migrate takeover".
	Unmarked Stage = "unmarked"
	Marked   Stage = "marked"
	// Waiting is a server of Drover's that waits for the others.
	Waiting  Stage = "waiting"
	Swapping Stage = "swapping"
	Done     Stage = "done"
	// None is a cluster of Drover's that has not come from upstream in place.
	None Stage = "none"
)

// Status is what "migrate status" shows.
type Status struct {
	Stage Stage
	// Time is when "migrate takeover" was run.
	Time time.Time `json:",omitzero"`
	// WaitingFor completes "Waiting for ..." at Waiting.
	WaitingFor string `json:",omitempty"`
	// Leaderless says that upstream's agent has answered from a state that may be old.
	Leaderless bool `json:",omitempty"`
	// Paused says that Drover's scheduler is paused, as it is during a rollback.
	Paused bool `json:",omitempty"`
	// Servers and Nodes are those that are not swapped yet.
	Servers []string
	Nodes   []Node
	// Jobs are those that wait for a swap, as far as the token may read them.
	Jobs []Job
}

// Node is a node in a Status.
type Node struct {
	ID, Name string
	// Allocations counts those that hold resources there.
	Allocations int
	Draining    bool
}

// Job is a job in a Status.
type Job struct {
	Namespace, ID string
	WaitingFor    string
}
