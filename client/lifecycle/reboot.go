package lifecycle

import (
	"time"

	"github.com/drover/drover/client/driver"
)

// Boot is one start of the machine. The zero Boot is of a machine that cannot tell.
type Boot struct {
	ID   string
	Time time.Time
}

// CameAfter reports whether the machine has rebooted since the task's latest attempt began.
func (b Boot) CameAfter(t *Task) bool {
	if t.BootID == "" {
		// Release 0.1.0 saved no boot ID.
		return !t.StartedAt.IsZero() && t.StartedAt.Before(b.Time)
	}
	return b.ID != "" && t.BootID != b.ID
}

// endedByItself tells a task's own result from the work of a shutdown, which sends
// signals, and from a power cut, for which container engines give the code 255.
func endedByItself(exit driver.Exit) bool {
	const signalled = 128
	return exit.OOMKilled || !exit.Unknown && exit.Code <= signalled
}
