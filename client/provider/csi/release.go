package csi

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// release unmounts all volumes in parallel, so that one that hangs delays no other. After
// UnmountGrace it leaves the rest to the leader, which keeps the claims.
func (c *consumer) release(ctx context.Context) error {
	m := c.manager
	bounded, cancel := context.WithTimeout(ctx, m.config.UnmountGrace)
	defer cancel()
	shown := &waitReasons{consumer: c, open: map[string]string{}}
	var releases sync.WaitGroup
	for _, name := range c.names {
		releases.Go(func() {
			err := panics.Catch(m.node.Logger, "CSI volumes", func() error {
				return c.releaseVolume(bounded, &waiter{show: func(reason string) { shown.set(name, reason) }}, name)
			})
			if shown.set(name, ""); err != nil && ctx.Err() == nil {
				message := fmt.Sprintf("Allocation %s could not release CSI volume %q, so the claim is kept: %v", model.ShortID(c.id), name, err)
				c.alloc.Note("", eventVolume, message)
				m.emitNodeEvent(ctx, message)
			}
		})
	}
	releases.Wait()
	if ctx.Err() == nil {
		m.change(func() { delete(m.consumers, c.id) })
	}
	return ctx.Err()
}

// releaseVolume never lets the leader detach what may be mounted.
func (c *consumer) releaseVolume(ctx context.Context, w *waiter, name string) error {
	m := c.manager
	if m.keptForUpstream(c.key(name)) {
		return nil
	}
	if record, found := m.record(c.key(name)); found {
		err := m.retryWithPlugin(ctx, w, pluginQuery{pluginID: record.PluginID}, fmt.Sprintf("unmount volume %q", record.VolumeID), func(at *endpoint) (bool, error) {
			return true, m.unmountRecorded(ctx, at, record)
		})
		if err != nil {
			return errors.Join(err, m.markLeftover(record.mountKey))
		}
	}
	return askLeader(ctx, w, fmt.Sprintf("detach volume %q", name), func(ctx context.Context, shown rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.UnclaimVolume.Call(ctx, m.node.Servers, &rpc.CSIClaimRequest{AllocID: c.id, Name: name, CSIWait: shown})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		return *answer, nil
	})
}

// waitReasons shows what the first volume that is still waiting waits for.
type waitReasons struct {
	*consumer
	mu   sync.Mutex
	open map[string]string
}

func (r *waitReasons) set(name, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[name] = reason
	for _, name := range r.names {
		if r.open[name] != "" {
			r.alloc.WaitFor("", r.open[name])
			return
		}
	}
}
