package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
)

// Event types that the api module does not name.
const (
	EventMainDead      = "Main Tasks Dead"
	EventShutdownDelay = "Waiting for shutdown delay"
	EventUnhealthy     = "Alloc Unhealthy"
	EventDisconnected  = "Disconnected"
	EventRebooted      = "Node Rebooted"
	EventRecordLost    = "Record Lost"
)

const (
	maxEvents    = 10
	maxEventText = 2048
)

// Event is the compact form of an api.TaskEvent, which is ten times its size.
type Event struct {
	Type string
	Time int64
	// Text is the message, reason, error, signal or sibling, as Type has it.
	Text     string        `json:",omitempty"`
	Duration time.Duration `json:",omitempty"`
	Exit     driver.Exit   `json:",omitzero"`
	// Cause is why a signal was sent, unless a user asked for it.
	Cause string `json:",omitempty"`
	// Whole is set for an event that upstream recorded, which is shown as it was.
	Whole *api.TaskEvent `json:",omitempty"`
}

func (t *Task) record(now time.Time, event Event) {
	event.Time = now.UnixNano()
	if len(event.Text) > maxEventText {
		event.Text = strings.ToValidUTF8(event.Text[:maxEventText], "") + "..."
	}
	t.Events = append(slices.Delete(t.Events, 0, max(0, len(t.Events)+1-maxEvents)), event)
}

// Note records an event for the named task, or for each if none is named.
func (s *State) Note(now time.Time, task string, event Event) {
	for name, t := range s.Tasks {
		if task == "" || task == name {
			t.record(now, event)
		}
	}
}

func (e Event) public() *api.TaskEvent {
	if e.Whole != nil {
		whole := *e.Whole
		whole.Details = maps.Clone(whole.Details)
		return &whole
	}
	out := &api.TaskEvent{Type: e.Type, Time: e.Time, DisplayMessage: e.Text, Details: map[string]string{}}
	switch e.Type {
	case api.TaskSetup, EventUnhealthy:
		out.Message, out.Details["message"] = e.Text, e.Text
	case api.TaskSetupFailure:
		out.SetupError, out.Details["setup_error"] = e.Text, e.Text
	case api.TaskFailedValidation:
		out.ValidationError, out.Details["validation_error"] = e.Text, e.Text
	case api.TaskDriverFailure:
		out.DriverError, out.Details["driver_error"] = e.Text, e.Text
	case api.TaskDriverMessage:
		out.DriverMessage, out.Details["driver_message"] = e.Text, e.Text
	case api.TaskRestartSignal:
		out.RestartReason, out.Details["restart_reason"] = e.Text, e.Text
	case api.TaskNotRestarting:
		out.RestartReason, out.Details["restart_reason"] = e.Text, e.Text
		out.FailsTask, out.Details["fails_task"] = true, "true"
	case api.TaskRestarting:
		out.RestartReason, out.Details["restart_reason"] = e.Text, e.Text
		out.StartDelay, out.Details["start_delay"] = int64(e.Duration), strconv.FormatInt(int64(e.Duration), 10)
		out.DisplayMessage = "Task restarting in " + e.Duration.String()
		if e.Text == reasonDelayed {
			out.DisplayMessage = e.Text + " - " + out.DisplayMessage
		}
	case api.TaskArtifactDownloadFailed:
		out.DownloadError, out.Details["download_error"] = e.Text, e.Text
	case api.TaskKilling:
		if e.Text != "" {
			out.KillReason, out.Details["kill_reason"] = e.Text, e.Text
			out.FailsTask, out.Details["fails_task"] = true, "true"
			break
		}
		out.KillTimeout, out.Details["kill_timeout"] = e.Duration, e.Duration.String()
		out.DisplayMessage = fmt.Sprintf("Sent interrupt. Waiting %s before force killing", e.Duration)
	case api.TaskSiblingFailed:
		out.FailedSibling, out.Details["failed_sibling"] = e.Text, e.Text
		out.DisplayMessage = fmt.Sprintf("Task's sibling %q failed", e.Text)
	case api.TaskSignaling:
		out.Details["signal"], out.DisplayMessage = e.Text, "Task being sent a signal"
		if e.Cause != "" {
			out.TaskSignal, out.TaskSignalReason = e.Text, e.Cause
			out.Details["task_signal"], out.Details["task_signal_reason"] = e.Text, e.Cause
			out.DisplayMessage = fmt.Sprintf("Task being sent signal %s: %s", e.Text, e.Cause)
		}
	case api.TaskTerminated:
		describeExit(out, e.Exit)
	}
	return out
}

func describeExit(out *api.TaskEvent, exit driver.Exit) {
	var message string
	switch {
	case exit.Unknown:
		exit.Code, message = -1, "the task is gone and its exit code is unknown"
	case exit.OOMKilled:
		message = "OOM Killed"
	}
	out.ExitCode, out.Details["exit_code"] = exit.Code, strconv.Itoa(exit.Code)
	out.Signal, out.Details["signal"] = exit.Signal, strconv.Itoa(exit.Signal)
	out.Details["oom_killed"] = strconv.FormatBool(exit.OOMKilled)
	out.DisplayMessage = fmt.Sprintf("Exit Code: %d", exit.Code)
	if exit.Signal != 0 {
		out.DisplayMessage += fmt.Sprintf(", Signal: %d", exit.Signal)
	}
	if message != "" {
		out.Message, out.Details["exit_message"] = message, message
		out.DisplayMessage += fmt.Sprintf(", Exit Message: %q", message)
	}
}
