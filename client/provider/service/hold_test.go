package service

import (
	"context"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// bareAlloc has one task, and has published nothing.
type bareAlloc struct {
	provide.Alloc
	failures chan string
}

func (bareAlloc) Publish(edit func(*model.Provided)) { edit(new(model.Provided)) }
func (bareAlloc) Look() provide.View {
	return provide.View{Tasks: map[string]provide.TaskView{"web": {Phase: lifecycle.Starting}}}
}
func (a bareAlloc) Fail(task, reason string) { a.failures <- task + ": " + reason }

// The template may wait for another job's service, whose template waits for this one.
func TestServiceIsHeldForAPullButNotForEverForATemplate(t *testing.T) {
	b := &nomadBackend{a: &allocation{Alloc: bareAlloc{}, id: "a"}, rendering: new(provide.Rendering)}
	e := &entry{instance: &instance{checks: []check{{id: "failing"}}}}
	held := []observation{{entry: e, declared: declared{
		Service: &api.Service{Name: "web", Provider: model.ProviderNomad}, group: &api.TaskGroup{Tasks: []*api.Task{{Name: "web"}}},
	}}}
	view, now := b.a.Look(), time.Now()
	b.registerReady(view, held, now.Add(-time.Hour))
	b.registerReady(view, held, now)
	must.False(t, e.registered)

	must.NoError(t, b.rendering.Track("a", func(context.Context, string) error {
		must.True(t, closed(b.holdChanged))
		must.Eq(t, now.Add(holdLimit), b.registerReady(view, held, now))
		must.False(t, e.registered)
		b.registerReady(view, held, now.Add(holdLimit))
		must.True(t, e.registered)
		return nil
	})(t.Context(), "web"))
}

func TestGroupsServiceIsBackBeforeItsTasksStartAgain(t *testing.T) {
	main := &api.Task{Name: "main"}
	d := declared{Service: &api.Service{Name: "web"}, group: &api.TaskGroup{Tasks: []*api.Task{
		main, {Name: "first", Lifecycle: &api.TaskLifecycle{Hook: api.TaskLifecycleHookPrestart}},
	}}}
	offered := func(first, main lifecycle.Phase, stopping bool) bool {
		return d.inCatalog(provide.View{Tasks: map[string]provide.TaskView{
			"first": {Phase: first}, "main": {Phase: main, Stopping: stopping, StartedAt: time.Now()},
		}})
	}
	must.True(t, offered(lifecycle.Dead, lifecycle.Starting, false))
	must.True(t, offered(lifecycle.Starting, lifecycle.Waiting, false))
	must.True(t, offered(lifecycle.Running, lifecycle.Waiting, false))
	must.False(t, offered(lifecycle.Dead, lifecycle.Waiting, false))

	main.Templates = []*api.Template{{EmbeddedTmpl: new(`{{ nomadService "web" }}`), ChangeMode: new("noop"), LeftDelim: new("{{"), RightDelim: new("}}")}}
	must.True(t, offered(lifecycle.Dead, lifecycle.Waiting, false))
	must.False(t, offered(lifecycle.Dead, lifecycle.Running, true))
}

func TestPanicInABackEndFailsItsAllocation(t *testing.T) {
	alloc := bareAlloc{failures: make(chan string, 1)}
	a := &allocation{Alloc: alloc, node: &provide.Node{Logger: hclog.NewNullLogger()}}
	// The Consul back end has no client.
	a.start(t.Context(), &instance{spec: &api.Service{Provider: model.ProviderConsul}}, nil, time.Now())
	must.StrContains(t, <-alloc.failures, "web: internal error in services")
}
