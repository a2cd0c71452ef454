package client

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// deferredAlloc arrived during a rollback.
type deferredAlloc struct {
	alloc  *model.Allocation
	advice rpc.Advice
}

// RollBack readies the node for upstream, which cannot adopt Drover's tasks and would start each a second
// time. From now on the node starts no allocation and deletes no directory, also after a restart. It
// stops its allocations, those of CSI plugins only if asked, and returns those of them that have yet to end.
// Once all have ended, it readies their directories for upstream.
func (c *Client) RollBack(plugins bool) (left []*model.Allocation, err error) {
	if err := c.setRollback(true); err != nil {
		return nil, err
	}
	for _, r := range c.allocs.runners() {
		if summary := r.Summary(); summary.ReleasedAt.IsZero() && (plugins || !isPlugin(summary.Alloc)) {
			r.Dismiss()
			left = append(left, summary.Alloc)
		}
	}
	if plugins && len(left) == 0 {
		return nil, reinstate(c)
	}
	return left, nil
}

// AwaitRollback is RollBack for a node that no server reaches. It returns when every allocation has ended.
func (c *Client) AwaitRollback(ctx context.Context, stopping func(*model.Allocation)) error {
	for _, plugins := range []bool{false, true} {
		left, err := c.RollBack(plugins)
		if err != nil {
			return err
		}
		for _, alloc := range left {
			stopping(alloc)
			r, err := c.allocs.find(alloc.ID)
			if err != nil {
				return err
			}
			select {
			case <-r.Done():
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return reinstate(c)
}

// CancelRollback lets the node start allocations again.
func (c *Client) CancelRollback() error {
	if c.state.record().RollingBack {
		if err := dropReinstated(c); err != nil {
			c.logger.Warn("cannot remove the directories that were readied for upstream", "error", err)
		}
	}
	return c.setRollback(false)
}

func (c *Client) setRollback(on bool) error {
	if c.state.record().RollingBack != on {
		if err := c.state.editRecord(func(record *nodeRecord) { record.RollingBack = on }); err != nil {
			return err
		}
	}
	c.allocs.setRollback(on)
	return nil
}

func (t *allocTable) setRollback(on bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if on && t.deferred == nil {
		t.logger.Warn(`the node is being rolled back to upstream, and starts no allocation; "nomad migrate rollback -cancel" ends that`)
		t.deferred = map[string]deferredAlloc{}
	} else if !on {
		arrived := t.deferred
		t.deferred = nil
		for _, each := range arrived {
			t.assignOne(each.alloc, each.advice)
		}
	}
}

func isPlugin(alloc *model.Allocation) bool {
	return slices.ContainsFunc(alloc.TaskGroup().Tasks, func(task *api.Task) bool { return task.CSIPluginConfig != nil })
}
