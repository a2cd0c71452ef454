package client

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
)

// eachOfUpstream visits the allocations that upstream's client would start again.
func eachOfUpstream(c *Client, visit func(*handover.Alloc, allocdir.Dir) error) error {
	if c.config.ReadUpstream == nil {
		return nil
	}
	c.reinstating.Lock()
	defer c.reinstating.Unlock()
	node, err := c.config.ReadUpstream()
	if node == nil {
		return err
	}
	for _, from := range node.Allocs {
		if from.Prepared && !from.Ended() {
			if failure := visit(from, allocdir.For(c.node.AllocDir, from.Assigned.ID)); failure != nil {
				err = errors.Join(err, fmt.Errorf("allocation %s: %w", from.Assigned.ID, failure))
			}
		}
	}
	return err
}

// reinstate puts back what upstream had set up and Drover has released. Upstream repeats no step that it has done once.
func reinstate(c *Client) error {
	return eachOfUpstream(c, func(from *handover.Alloc, dir allocdir.Dir) error {
		tasks := from.Assigned.TaskGroup().Tasks
		// Without its directory it fails and is replaced, which is better than to run without its artifacts.
		if !dir.Exists() && slices.ContainsFunc(tasks, func(task *api.Task) bool { return len(task.Artifacts) > 0 || task.DispatchPayload != nil }) {
			return nil
		}
		err := dir.Make()
		for _, task := range tasks {
			if err == nil && from.Tasks[task.Name].HasDirectory {
				err = reinstateTask(dir, task, c.node.Drivers[task.Driver])
			}
		}
		for _, provider := range c.node.Providers {
			if err == nil && provider.Reinstate != nil {
				err = provider.Reinstate(from)
			}
		}
		return err
	})
}

func reinstateTask(dir allocdir.Dir, task *api.Task, d driver.Driver) error {
	if err := dir.MakeTask(task.Name); err != nil {
		return err
	}
	var megabytes int
	if size := task.Resources.SecretsMB; size != nil {
		megabytes = *size
	}
	if err := dir.MountSecrets(task.Name, megabytes); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if reinstater, ok := d.(driver.Reinstater); ok {
		return reinstater.Reinstate(dir.Path(task.Name))
	}
	return nil
}

// dropReinstated removes the directories that no collection would, since their allocations were collected before.
func dropReinstated(c *Client) error {
	return eachOfUpstream(c, func(from *handover.Alloc, dir allocdir.Dir) error {
		if _, err := c.allocs.find(from.Assigned.ID); err == nil {
			return nil
		}
		return dir.Remove()
	})
}
