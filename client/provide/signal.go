package provide

import "time"

// SignalGrace lets a new process install its handlers before a change_mode signals it.
const SignalGrace = time.Second

// UntilSignal is what is left of the task's SignalGrace.
func (t TaskView) UntilSignal() time.Duration {
	// A clock that was set back must not lengthen the wait.
	return min(max(SignalGrace-time.Since(t.StartedAt), 0), SignalGrace)
}
