package template

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
)

const eventType = "Template"

// session renders the templates of one task. Once run has started, no other goroutine touches it.
type session struct {
	*engine
	alloc           provide.Alloc
	task, namespace string
	templates       []*template
	sources         map[string]*source

	starts     chan *startRequest
	updates    chan sourceUpdate
	delivered  chan delivery
	goroutines sync.WaitGroup

	// starting is set while a start of the task waits for the templates.
	starting                  *startRequest
	prepared, ranFirstScripts bool
	unsaved                   bool
	// plainEnv is the task's environment before any template added to it.
	plainEnv *taskenv.Env
	// renderingSince is set while a render waits for its first read of new sources.
	renderingSince time.Time
	// retryAt delays the next render after one that failed for a reason on the node.
	retryAt time.Time
	// changeAt is when the splay ends, and the pending changes are applied.
	changeAt   time.Time
	delivering bool
	shown      lastStatus
}

// template is one template block.
type template struct {
	spec *api.Template
	wait Wait
	rendering
	// version rises whenever ChangePending is set, so that the delivery of an old change does not clear a new one.
	version int
	// text is nil until it is needed.
	text *string
	// env is what it adds to the task's environment.
	env map[string]string

	// firstChange and lastChange are set while it is due to be rendered.
	firstChange, lastChange time.Time
	// draft is the latest execution, until its file is written.
	draft *draft
	// heldUntil is when a difference from upstream's file stops being put down to services that are about to return.
	heldUntil time.Time
}

func (t *template) name() string   { return *t.spec.DestPath }
func (t *template) rendered() bool { return t.Digest != "" }
func (t *template) dirty() bool    { return !t.firstChange.IsZero() }
func (t *template) final() bool    { return t.rendered() && *t.spec.Once }

// markDirty records that something which the template reads has changed.
func (t *template) markDirty() {
	if t.lastChange = time.Now(); !t.dirty() {
		t.firstChange = t.lastChange
	}
	if t.draft != nil {
		t.draft.outdated = true
	}
}

// markDue is markDirty without the wait.
func (t *template) markDue() {
	t.markDirty()
	t.firstChange = t.lastChange.Add(-t.wait.Max)
}

func (t *template) markClean() { t.firstChange, t.lastChange = time.Time{}, time.Time{} }

func newSession(e *engine, alloc provide.Alloc, task *api.Task) *session {
	s := &session{
		engine: e, alloc: alloc, task: task.Name, namespace: alloc.Look().Alloc.Namespace, sources: map[string]*source{},
		starts: make(chan *startRequest), updates: make(chan sourceUpdate), delivered: make(chan delivery, 1),
	}
	for _, spec := range task.Templates {
		s.templates = append(s.templates, &template{spec: spec, wait: e.waitOf(spec)})
	}
	s.restore()
	return s
}

// guard fails the task if one of its goroutines panics.
func (s *session) guard(work func()) func() {
	return s.node.GuardTask(s.alloc, s.task, "templates", work)
}

func (s *session) run(ctx context.Context) {
	defer s.goroutines.Wait()
	// After a panic the watches have to end too, or the wait for them would not.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		view := s.alloc.Look()
		var renderAt, startAt time.Time
		if view.Tasks[s.task].Phase == lifecycle.Dead && s.starting == nil {
			s.suspend()
		} else {
			heir{s}.pursueInherited()
			if renderAt = earliest(s.renderIfDue(ctx), (heir{s}).holdEnd()); ctx.Err() != nil {
				return
			}
			s.watchSources(ctx)
			s.reportStatus()
			startAt = s.finishStart()
		}
		if s.unsaved {
			// Without the record, the next agent at worst repeats an action.
			_ = s.save()
		}
		if wakeAt := earliest(earliest(renderAt, startAt), s.applyChangeModes(ctx)); wakeAt.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(wakeAt))
		}
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-view.Changed:
		case next := <-s.starts:
			s.beginStart(next)
		case done := <-s.delivered:
			s.finishDelivery(done)
		case n := <-s.updates:
			s.applyUpdate(n)
			s.applyQueuedUpdates()
		}
	}
}

// suspend stops all reads for a task that has ended, so Vault issues no more
// secrets for it. If the task starts again, so do the reads.
func (s *session) suspend() {
	s.dropSources()
	s.renderingSince = time.Time{}
	for _, t := range s.templates {
		t.draft = nil
		t.markClean()
	}
}

// applyQueuedUpdates applies the updates that are already waiting, so that one render sees them all.
func (s *session) applyQueuedUpdates() {
	for range s.sources {
		select {
		case n := <-s.updates:
			s.applyUpdate(n)
		default:
			return
		}
	}
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (s *session) files() (files, error) {
	env, err := s.alloc.Env(s.task)
	return files{alloc: s.alloc, env: env, unconfined: s.DisableFileSandbox, overlaid: s.overlaid(), user: s.jailedUser()}, err
}

// grantEnv is given the task's environment as it is before the call.
func (s *session) grantEnv(before *taskenv.Env) {
	vars := map[string]string{}
	for _, t := range s.templates {
		maps.Copy(vars, t.env)
	}
	if s.plainEnv == nil {
		s.plainEnv = before
	}
	s.alloc.Grant(ID, s.task, provide.Grant{TemplateEnv: vars})
}

// lookupEnv ignores variables that templates have set, or a template could depend on its own output.
func (s *session) lookupEnv(env *taskenv.Env, name string) (string, bool) {
	for _, t := range s.templates {
		if _, set := t.env[name]; set {
			return s.plainEnv.Lookup(name)
		}
	}
	return env.Lookup(name)
}
