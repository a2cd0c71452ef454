package container

import (
	"context"
	"time"

	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/internal/retry"
)

const sweepCallTimeout = 30 * time.Second

func (d *Driver) startSweeper() {
	d.sweeper.Do(func() {
		d.spawn(func() {
			// Only a panic ends a sweep while the driver lives.
			for d.survive(d.sweep); retry.Sleep(d.life, d.plugin.Dangling.Period); {
				d.survive(d.sweep)
			}
		})
	})
}

func (d *Driver) sweep() {
	dangling := time.NewTicker(d.plugin.Dangling.Period)
	defer dangling.Stop()
	for {
		select {
		case <-d.life.Done():
			return
		case <-d.wake:
		case <-time.After(d.images.sweep(d.engines[plugin.DefaultSocket])):
		case <-dangling.C:
			for _, e := range d.engines {
				d.sweepContainers(e)
			}
		}
	}
}

// killAndRemove is for a container without a record. It kills first, since podman gives a running one ten seconds.
func killAndRemove(ctx context.Context, e *engine.Engine, id string) error {
	ctx, cancel := context.WithTimeout(ctx, sweepCallTimeout)
	defer cancel()
	_, _ = e.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: "KILL"}) // the removal reports any failure
	err := e.Remove(ctx, id)
	if err == nil {
		process.RemoveCgroups(ctx, id)
	}
	return err
}

// sweepContainers removes the containers that carry this driver's mark and of which it has no record.
func (d *Driver) sweepContainers(e *engine.Engine) {
	rules, mark := d.plugin.Dangling, d.tasks.ownMark()
	if !rules.Enabled || mark == "" {
		return
	}
	ctx, cancel := context.WithTimeout(d.life, sweepCallTimeout)
	defer cancel()
	list, err := d.tasks.listMarked(ctx, e)
	if err != nil {
		d.config.Logger.Debug("cannot look for dangling containers", "error", err)
	}
	for _, c := range list {
		known := d.tasks.anyRecord(func(key string, r record) bool { return key == c.Labels[keyLabel] && r.Name != "" })
		kept := !d.plugin.RemoveContainers && isOver(c.State)
		if known || kept || c.Labels[markLabel] != mark || time.Since(time.Unix(c.Created, 0)) < rules.Grace {
			continue
		}
		if rules.DryRun {
			d.config.Logger.Info("a container is dangling, and stays because of dry_run", "container", c.Names)
		} else if err := killAndRemove(ctx, e, c.ID); err != nil {
			d.config.Logger.Warn("cannot remove a dangling container", "container", c.Names, "error", err)
		} else {
			d.config.Logger.Info("removed a dangling container", "container", c.Names)
		}
	}
}
