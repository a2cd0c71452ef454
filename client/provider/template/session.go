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

// session is the templates of one task. Only run touches it, once that has begun.
type session struct {
	*engine
	alloc           provide.Alloc
	task, namespace string
	templates       []*template
	sources         map[string]*source

	starts    chan *start
	news      chan news
	delivered chan delivery
	helpers   sync.WaitGroup

	// starting is the start that waits for the templates.
	starting          *start
	prepared, greeted bool
	unsaved           bool
	// plainEnv is the task's environment before any template added to it.
	plainEnv *taskenv.Env
	// renderingSince is set while a render waits for its first read of new sources.
	renderingSince time.Time
	// retryAt holds renders back after one that the node could not carry out.
	retryAt time.Time
	// tellAt is when the splay of what the task is owed ends.
	tellAt  time.Time
	telling bool
	shown   shown
}

// template is one template block.
type template struct {
	spec *api.Template
	wait Wait
	rendering
	// version counts the changes of Owed, so that an old delivery clears no new debt.
	version int
	// text is nil until it is needed.
	text *string
	// env is what it adds to the task's environment.
	env map[string]string

	// firstChange and lastChange are set while it is due to be rendered.
	firstChange, lastChange time.Time
	// draft is the latest execution, until its file is written.
	draft *draft
}

func (t *template) name() string   { return *t.spec.DestPath }
func (t *template) rendered() bool { return t.Digest != "" }
func (t *template) dirty() bool    { return !t.firstChange.IsZero() }
func (t *template) final() bool    { return t.rendered() && *t.spec.Once }

// touch notes that something which the template reads has changed.
func (t *template) touch() {
	if t.lastChange = time.Now(); !t.dirty() {
		t.firstChange = t.lastChange
	}
	if t.draft != nil {
		t.draft.outdated = true
	}
}

func (t *template) settle() { t.firstChange, t.lastChange = time.Time{}, time.Time{} }

func newSession(e *engine, alloc provide.Alloc, task *api.Task) *session {
	s := &session{
		engine: e, alloc: alloc, task: task.Name, namespace: alloc.Look().Alloc.Namespace, sources: map[string]*source{},
		starts: make(chan *start), news: make(chan news), delivered: make(chan delivery, 1),
	}
	for _, spec := range task.Templates {
		s.templates = append(s.templates, &template{spec: spec, wait: e.waitOf(spec)})
	}
	s.restore()
	return s
}

func (s *session) run(ctx context.Context) {
	defer s.helpers.Wait()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for ctx.Err() == nil {
		view := s.alloc.Look()
		var renderAt, startAt time.Time
		if view.Tasks[s.task].Phase == lifecycle.Dead && s.starting == nil {
			s.rest()
		} else {
			if renderAt = s.renderIfDue(ctx); ctx.Err() != nil {
				return
			}
			s.watchSources(ctx)
			s.show()
			startAt = s.finishStart()
		}
		if s.unsaved {
			// Without the record, the next agent at worst repeats an action.
			_ = s.save()
		}
		if wakeAt := earliest(earliest(renderAt, startAt), s.tellIfDue(ctx)); wakeAt.IsZero() {
			alarm.Stop()
		} else {
			alarm.Reset(time.Until(wakeAt))
		}
		select {
		case <-ctx.Done():
		case <-alarm.C:
		case <-view.Changed:
		case next := <-s.starts:
			s.beginStart(next)
		case done := <-s.delivered:
			s.told(done)
		case n := <-s.news:
			s.hear(n)
			s.hearWaiting()
		}
	}
}

// rest reads nothing for a task that has ended, and so has Vault make no more
// secrets for it. Should it be started again, that start catches up.
func (s *session) rest() {
	s.dropSources()
	s.renderingSince = time.Time{}
	for _, t := range s.templates {
		t.draft = nil
		t.settle()
	}
}

// hearWaiting takes in what else has arrived, so that one execution sees it all.
func (s *session) hearWaiting() {
	for range s.sources {
		select {
		case n := <-s.news:
			s.hear(n)
		default:
			return
		}
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (s *session) files() (files, error) {
	env, err := s.alloc.Env(s.task)
	return files{dir: s.alloc.Dir(), env: env, unconfined: s.DisableFileSandbox, overlaid: s.overlaid()}, err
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

// lookupEnv hides what templates have set, or one could feed on its own output.
func (s *session) lookupEnv(env *taskenv.Env, name string) (string, bool) {
	for _, t := range s.templates {
		if _, set := t.env[name]; set {
			return s.plainEnv.Lookup(name)
		}
	}
	return env.Lookup(name)
}
