package model

import (
	"encoding/json"
	"time"

	"github.com/hashicorp/nomad/api"
)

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
