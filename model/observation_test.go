package model

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestTaskStatesAreStoredWholeWithoutUnsetFields(t *testing.T) {
	states := TaskStates{
		"new": {State: TaskPending},
		"old": {State: TaskDead, Failed: true, Restarts: 2, StartedAt: time.Unix(5, 0).UTC(), Events: []*api.TaskEvent{
			{Type: api.TaskStarted, Time: 5, Details: map[string]string{}},
			{Type: api.TaskTerminated, Time: 6, ExitCode: 3, KillTimeout: time.Second, Details: map[string]string{"signal": "0"}},
		}},
	}
	must.Eq(t, states, *Copy(&states))
	must.StrNotContains(t, string(mustEncode(states)), "VaultError")
}
