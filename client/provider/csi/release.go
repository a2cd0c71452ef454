package csi

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// release gives back all volumes side by side, so that one that hangs keeps no
// other. After the grace it leaves the rest to the leader, with the claim kept.
func (c *consumer) release(ctx context.Context) error {
	m := c.manager
	bounded, cancel := context.WithTimeout(ctx, m.config.UnmountGrace)
	defer cancel()
	shown := &reasons{consumer: c, open: map[string]string{}}
	var releases sync.WaitGroup
	for _, name := range c.names {
		releases.Go(func() {
			err := c.releaseVolume(bounded, &waiter{show: func(reason string) { shown.set(name, reason) }}, name)
			if shown.set(name, ""); err != nil && ctx.Err() == nil {
				message := fmt.Sprintf("Allocation %s could not release CSI volume %q, so the claim is kept: %v", model.ShortID(c.id), name, err)
				c.alloc.Note("", eventVolume, message)
				m.reportTrouble(ctx, message)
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
	if record, found := m.record(c.key(name)); found {
		err := m.persist(ctx, w, need{pluginID: record.PluginID}, fmt.Sprintf("unmount volume %q", record.VolumeID), func(at *endpoint) (bool, error) {
			return true, m.unmountRecorded(ctx, at, record)
		})
		if err != nil {
			return errors.Join(err, m.leaveOver(record.mountKey))
		}
	}
	return askLeader(ctx, w, fmt.Sprintf("detach volume %q", name), func(ctx context.Context, shown model.CSIWait) (model.CSIWait, error) {
		answer, err := rpc.UnclaimVolume.Call(ctx, m.node.Servers, &model.CSIClaimRequest{AllocID: c.id, Name: name, CSIWait: shown})
		if err != nil {
			return model.CSIWait{}, err
		}
		return *answer, nil
	})
}

// reasons shows the wait of the first volume that has one.
type reasons struct {
	*consumer
	mu   sync.Mutex
	open map[string]string
}

func (r *reasons) set(name, reason string) {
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
