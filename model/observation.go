package model

import (
	"encoding/json"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Observation is what a client saw of an allocation. A report replaces the
// whole of it.
type Observation struct {
	// Seq orders reports, also across restarts of the client. It starts above 0.
	Seq uint64
	// Status is pending, running, complete or failed.
	Status      string
	Description string     `json:",omitempty"`
	Tasks       TaskStates `json:",omitempty"`
	Health      *Health    `json:",omitempty"`
	Provided
	// WaitingFor completes the sentence "Waiting for ...".
	WaitingFor string `json:",omitempty"`
	// Released says that every task has ended for good and every resource is
	// given back. Status is complete or failed exactly when this is set.
	Released bool `json:",omitempty"`
	// WorkDone says of a complete batch allocation that no signal cut its work short.
	WorkDone bool `json:",omitzero" since:"2"`
}

// Health says whether an allocation was found healthy. It applies only to the
// deployment that it names (none, for a migration), so joining another resets it.
type Health struct {
	DeploymentID string `json:",omitempty"`
	Healthy      bool
	Time         time.Time
}

// Provided is the part of an Observation that tells of what the client has set
// up around the tasks. Its lists are replaced, never changed.
type Provided struct {
	Network  *api.AllocNetworkStatus `json:",omitempty"`
	Services []ServiceInstance       `json:",omitempty"`
}

// TaskStates are the states of an allocation's tasks, by name.
type TaskStates map[string]*api.TaskState

// MarshalJSON leaves out the events' unset fields, which would be most of every
// report, of the log and of a snapshot.
func (states TaskStates) MarshalJSON() ([]byte, error) {
	type leanState struct {
		*api.TaskState
		Events []*leanEvent
	}
	lean := make(map[string]*leanState, len(states))
	for name, state := range states {
		if lean[name] = nil; state == nil {
			continue
		}
		lean[name] = &leanState{TaskState: state}
		if state.Events != nil {
			lean[name].Events = make([]*leanEvent, len(state.Events))
		}
		for i, event := range state.Events {
			lean[name].Events[i] = (*leanEvent)(event)
		}
	}
	return json.Marshal(lean)
}

// leanEvent is api.TaskEvent with other tags. The conversion keeps the two in step.
type leanEvent struct {
	Type             string            `json:",omitzero"`
	Time             int64             `json:",omitzero"`
	DisplayMessage   string            `json:",omitzero"`
	Details          map[string]string `json:",omitzero"`
	Message          string            `json:",omitzero"`
	FailsTask        bool              `json:",omitzero"`
	RestartReason    string            `json:",omitzero"`
	SetupError       string            `json:",omitzero"`
	DriverError      string            `json:",omitzero"`
	DriverMessage    string            `json:",omitzero"`
	ExitCode         int               `json:",omitzero"`
	Signal           int               `json:",omitzero"`
	KillReason       string            `json:",omitzero"`
	KillTimeout      time.Duration     `json:",omitzero"`
	KillError        string            `json:",omitzero"`
	StartDelay       int64             `json:",omitzero"`
	DownloadError    string            `json:",omitzero"`
	ValidationError  string            `json:",omitzero"`
	DiskLimit        int64             `json:",omitzero"`
	DiskSize         int64             `json:",omitzero"`
	FailedSibling    string            `json:",omitzero"`
	VaultError       string            `json:",omitzero"`
	TaskSignalReason string            `json:",omitzero"`
	TaskSignal       string            `json:",omitzero"`
	GenericSource    string            `json:",omitzero"`
}
