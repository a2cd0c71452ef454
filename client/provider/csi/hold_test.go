package csi

import (
	"cmp"
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// endsAt is an allocation whose stop arrives at a given time, and takes up to 30 seconds.
type endsAt struct {
	provide.Alloc
	when    time.Time
	drained bool
}

func (a endsAt) Look() provide.View {
	group := &api.TaskGroup{Name: new("g"), ShutdownDelay: new(5 * time.Second), Tasks: []*api.Task{
		{ShutdownDelay: 5 * time.Second, KillTimeout: new(time.Hour)},
		{KillTimeout: new(time.Second)},
	}}
	alloc := &model.Allocation{GroupName: "g", Desired: api.AllocDesiredStatusRun, Job: &model.Job{Spec: &api.Job{TaskGroups: []*api.TaskGroup{group}}}}
	alloc.Transition.Migrate = a.drained
	return provide.View{Alloc: alloc, Ending: !time.Now().Before(a.when)}
}
func (endsAt) WaitFor(string, string)      {}
func (endsAt) Note(string, string, string) {}

func TestHold(t *testing.T) {
	const grace, stopTime, never = 2 * time.Minute, 30 * time.Second, 24 * time.Hour
	for name, c := range map[string]struct {
		kind                  api.CSIPluginType
		stopsAfter, doneAfter time.Duration
		detachedAfter         time.Duration
		leaderAway, drained   bool
		held                  time.Duration
		troubles              int
	}{
		"for a consumer whose stop comes later": {kind: "node", stopsAfter: time.Second, doneAfter: time.Minute, held: time.Minute},
		"for a lost one, in a drain":            {kind: "node", drained: true, stopsAfter: time.Second, doneAfter: time.Minute, held: time.Minute},
		"for one that stops during a detach":    {kind: "monolith", stopsAfter: 10 * time.Second, detachedAfter: 20 * time.Second, doneAfter: time.Minute, held: time.Minute},
		"not for one that stays":                {kind: "node", stopsAfter: never, doneAfter: never, held: stopWindow},
		"up to the bound":                       {kind: "node", doneAfter: never, held: stopWindow + stopTime + grace, troubles: 1},
		"for a detach elsewhere":                {kind: "controller", doneAfter: time.Minute, held: time.Minute},
		"for a detach up to the bound":          {kind: "controller", doneAfter: never, held: stopWindow + stopTime + grace, troubles: 1},
		"for the grace without a leader":        {kind: "controller", leaderAway: true, held: stopWindow + grace, troubles: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, troubles := time.Now(), 0
				leader := func(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
					if call.Method == string(rpc.ReportVolumeTrouble) {
						troubles++
						return json.Marshal(struct{}{})
					}
					if !retry.Sleep(ctx, time.Second) || c.leaderAway {
						return nil, model.ErrNoLeader
					}
					answer := rpc.CSIDrainResponse{Patience: stopTime}
					if time.Since(start) < cmp.Or(c.detachedAfter, c.doneAfter) {
						answer.WaitingFor = "a detach"
					}
					return json.Marshal(answer)
				}
				m := &Manager{
					config:    Config{UnmountGrace: grace, MaxKillTimeout: 20 * time.Second},
					node:      &provide.Node{Servers: leader, Logger: hclog.NewNullLogger()},
					consumers: map[string]*consumer{allocID: {id: allocID, alloc: endsAt{when: start.Add(c.stopsAfter)}, plugins: map[string]bool{"disks": true}}},
				}
				defer time.AfterFunc(c.doneAfter, func() { m.change(func() { clear(m.consumers) }) }).Stop()
				p := &plugin{manager: m, alloc: endsAt{when: start, drained: c.drained}, config: api.TaskCSIPluginConfig{ID: "disks", Type: c.kind}}
				p.awaitConsumers(t.Context())
				must.Eq(t, c.held, time.Since(start))
				must.Eq(t, c.troubles, troubles)
			})
		})
	}
}
