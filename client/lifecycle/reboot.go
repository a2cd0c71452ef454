package lifecycle

import (
	"time"

	"github.com/drover/drover/client/driver"
)

// staleStatus is how long an engine may go on calling a task running that a reboot has ended.
const staleStatus = 30 * time.Second

// Boot is one start of the machine. The zero Boot is of a machine that cannot tell.
type Boot struct {
	ID   string
	Time time.Time
	// AgentStart is when this agent started.
	AgentStart time.Time
}

// CameAfter reports whether the machine has rebooted since the task's latest attempt began.
func (b Boot) CameAfter(t *Task) bool {
	if t.BootID == "" {
		// Release 0.1.0 saved no boot ID.
		return !t.StartedAt.IsZero() && t.StartedAt.Before(b.Time)
	}
	return b.ID != "" && t.BootID != b.ID
}

// endedByItself tells a task's own result from the work of a shutdown, which sends signals, and from
// a power cut. After that an engine makes up a code, and may have no time, so that its driver gives the present.
func endedByItself(in Input, exit driver.Exit, at time.Time) bool {
	const signalled = 128
	justNoticed := at.After(in.Boot.AgentStart) && !at.After(in.Now)
	return exit.OOMKilled || !exit.Unknown && exit.Code <= signalled && !justNoticed
}
