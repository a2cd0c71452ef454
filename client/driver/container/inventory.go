package container

import (
	"context"
	"regexp"

	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
)

// maxAttempts bounds the search for a record's attempt.
const maxAttempts = 1 << 20

var allocIDPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// Inventory implements driver.Inventoried.
func (d *Driver) Inventory() driver.Inventory { return inventory{d} }

type inventory struct{ *Driver }

func (d inventory) List() (ids []driver.TaskID, _ error) {
	d.tasks.anyRecord(func(key string, rec record) bool {
		if id, found := idOf(key, rec); found {
			ids = append(ids, id)
		}
		return false
	})
	return ids, nil
}

// SparesUnclaimed implements driver.Sparing.
func (d inventory) SparesUnclaimed() bool {
	return !d.plugin.Dangling.Enabled || d.plugin.Dangling.DryRun
}

// idOf finds the ID that a record's key is the digest of. A record with no name has no container.
func idOf(key string, rec record) (_ driver.TaskID, found bool) {
	named := allocIDPattern.FindAllString(rec.Name, -1)
	for attempt := 0; attempt < maxAttempts && len(named) > 0; attempt++ {
		if id := (driver.TaskID{AllocID: named[len(named)-1], Task: rec.Task, Attempt: attempt}); keyOf(id) == key {
			return id, true
		}
	}
	return driver.TaskID{}, false
}

// Strays goes by the label's presence, since the value of this node's mark may be lost too.
func (d inventory) Strays(ctx context.Context) (strays []driver.Stray, err error) {
	for _, e := range d.engines {
		list, listErr := d.tasks.listMarked(ctx, e)
		if listErr != nil {
			err = e.Simplify(listErr)
		}
		for _, c := range list {
			own := c.Labels[markLabel] == d.tasks.ownMark()
			recorded := d.tasks.anyRecord(func(key string, r record) bool { return key == c.Labels[keyLabel] && r.Name != "" })
			// One of another mark counts even if it has ended, because it keeps its name from the next start.
			if own && (recorded || isOver(c.State)) {
				continue
			}
			stray := driver.Stray{AllocID: c.Labels[labelPrefix+"alloc_id"], Own: own, End: func(ctx context.Context) error { return d.endStray(ctx, e, c.ID, own) }}
			stray.Is = func(id driver.TaskID) bool { return keyOf(id) == c.Labels[keyLabel] }
			for _, mount := range c.Mounts {
				if mount.Destination == "/alloc" {
					stray.SharedDir = mount.Source
				}
			}
			strays = append(strays, stray)
		}
	}
	return strays, err
}

func (d inventory) endStray(ctx context.Context, e *engine.Engine, id string, own bool) error {
	_, _ = e.ContainerStop(ctx, id, client.ContainerStopOptions{Timeout: new(int(driver.StrayGrace.Seconds()))}) // the removal reports any failure
	if own && !d.plugin.RemoveContainers {
		if found, err := e.Inspect(ctx, id); err == nil && isOver(found.State.Status) {
			return nil
		}
	}
	err := killAndRemove(ctx, e, id)
	if err != nil && own {
		// One that the engine cannot remove must not hold up the node. It is left to the sweep.
		if found, other := e.Inspect(ctx, id); other == nil && !isLive(found.State) && found.State.Pid == 0 && !process.Any(id) {
			return nil
		}
	}
	return e.Simplify(err)
}
