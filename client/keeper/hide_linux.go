package keeper

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/jail"
)

// Hide covers the hidden paths of j in the running tasks that are in a jail.
func (c *Client) Hide(j *jail.Jail) error {
	boot, _ := proc.BootID()
	records, err := loadRecords(filepath.Join(c.dir, tasksDir))
	for _, rec := range records {
		if rec.BootID != boot || rec.Setting == nil || rec.Setting.Jail == nil || !rec.Process.Alive() {
			continue
		}
		// A launcher still has the host's root. Its start is followed by another call.
		if fileID(fmt.Sprintf("/proc/%d/root", rec.Process.PID)) == fileID("/") {
			continue
		}
		its := *j
		// A record of an earlier release has neither.
		if started := rec.Setting.Jail; started.Root != "" {
			its.Root, its.System = started.Root, started.System
		}
		if failure := its.HideFrom(rec.Process.PID, rec.Process.Alive); failure != nil && rec.Process.Alive() {
			err = errors.Join(err, fmt.Errorf("task %s: %w", rec.ID, failure))
		}
	}
	return err
}
