package vault

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// justStarted is an allocation whose task "web" was given its token before the present one.
type justStarted struct {
	provide.Alloc
	view    provide.View
	dir     allocdir.Dir
	signal  func()
	failure string
}

func (a *justStarted) Load(string, any) (bool, error)      { return false, nil }
func (a *justStarted) Look() provide.View                  { return a.view }
func (a *justStarted) Dir() allocdir.Dir                   { return a.dir }
func (a *justStarted) Grant(string, string, provide.Grant) {}
func (a *justStarted) Fail(_, reason string)               { a.failure = reason }
func (a *justStarted) Signal(context.Context, string, string, string) error {
	a.signal()
	return nil
}

// run keeps the token for a minute.
func (a *justStarted) run(t *testing.T) {
	job := &api.Job{ID: new("job"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "web", Vault: &api.Vault{ChangeMode: new("signal")}}}}}}
	job.Canonicalize()
	a.dir, a.view = allocdir.Dir(t.TempDir()), provide.View{
		Alloc: &model.Allocation{GroupName: "g", Job: &model.Job{Spec: job}},
		Tasks: map[string]provide.TaskView{"web": {Phase: lifecycle.Running, Attempt: 1, StartedAt: time.Now()}},
	}
	must.NoError(t, a.dir.MakeTask("web"))
	must.NoError(t, a.dir.Replace("web", leaseFile, []byte(`{"Token":"new","Unannounced":1}`), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	(&server{node: &provide.Node{Logger: hclog.NewNullLogger()}}).provision(a).Run(ctx)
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
		must.StrContains(t, alloc.failure, "internal error in the Vault token")
	})
}
