package identity

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// justStarted is an allocation whose task "web" was given its token before the present one.
type justStarted struct {
	provide.Alloc
	started time.Time
	signal  func()
	failure string
}

func (a *justStarted) Look() provide.View {
	return provide.View{Tasks: map[string]provide.TaskView{"web": {Phase: lifecycle.Running, Attempt: 1, StartedAt: a.started}}}
}
func (a *justStarted) Grant(string, string, provide.Grant) {}
func (a *justStarted) Save(string, any) error              { return nil }
func (a *justStarted) Fail(_, reason string)               { a.failure = reason }
func (a *justStarted) Signal(context.Context, string, string, string) error {
	a.signal()
	return nil
}

// run keeps the token for a minute.
func (a *justStarted) run(t *testing.T) {
	a.started = time.Now()
	web := &task{node: &provide.Node{Logger: hclog.NewNullLogger()}, alloc: a, name: "web", isolation: driver.InImage}
	web.tokens = []*token{{
		task: web, spec: &api.WorkloadIdentity{TTL: time.Hour, ChangeMode: "signal"},
		held: signedToken{Token: "new", RenewAt: a.started.Add(time.Hour), ChangePending: true},
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	(&workload{tasks: map[string]*task{"web": web}}).run(ctx)
}

func TestNewProcessGetsTimeToHandleTheSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var after []time.Duration
		started := time.Now()
		(&justStarted{signal: func() { after = append(after, time.Since(started)) }}).run(t)
		must.Eq(t, []time.Duration{provide.SignalGrace}, after)
	})
}

func TestPanicFailsOnlyTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alloc := &justStarted{signal: func() { panic("a bug") }}
		alloc.run(t)
		must.StrContains(t, alloc.failure, "internal error in workload identity")
	})
}
