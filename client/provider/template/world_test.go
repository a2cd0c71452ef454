package template

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// world is an allocation with the task "web", and the servers that hold its variables.
type world struct {
	provide.Alloc
	t         *testing.T
	alloc     *model.Allocation
	dir       allocdir.Dir
	provision *provide.Provision
	stopAgent func()

	mu      sync.Mutex
	changed chan struct{}
	task    provide.TaskView
	grant   provide.Grant
	saved   []byte
	actions []string
	events  []string
	vars    map[string]api.VariableItems
	index   uint64
	down    bool
	reading int
}

var testConfig = Config{
	BlockQueryWait: 5 * time.Minute, Wait: Wait{5 * time.Second, time.Minute},
	NomadRetry: Retry{Attempts: 3, Backoff: time.Second, MaxBackoff: 10 * time.Second},
}

// spec is a template that signals, or with "restart" or "noop" does that.
func spec(name, text, action string) *api.Template {
	t := &api.Template{DestPath: new("local/" + name), EmbeddedTmpl: &text, ChangeMode: &action, Splay: new(time.Duration(0))}
	if strings.HasPrefix(action, "SIG") {
		t.ChangeMode, t.ChangeSignal = new("signal"), &action
	}
	return t
}

func item(path string) string { return `{{ with nomadVar "` + path + `" }}{{ .k }}{{ end }}` }

const clock = ` {{ timestamp "15:04:05" }}`

// inWorld runs a test in which the variables a and b are "1".
func inWorld(t *testing.T, templates []*api.Template, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		job := &api.Job{ID: new("job"), TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "web", Templates: templates}}}}}
		job.Canonicalize()
		w := &world{
			t: t, dir: allocdir.Dir(t.TempDir()), changed: make(chan struct{}), index: 1,
			alloc: &model.Allocation{ID: "12345678", Namespace: "default", GroupName: "g", Job: &model.Job{Spec: job}},
			vars:  map[string]api.VariableItems{"a": {"k": "1"}, "b": {"k": "1"}},
		}
		w.startAgent()
		defer func() { w.stopAgent() }()
		test(t, w)
	})
}

func (w *world) startAgent() {
	inProcess := func(_ context.Context, p program, answer func(query) reply) (renderResult, error) {
		return p.run(answer), nil
	}
	e := &engine{Config: testConfig, node: &provide.Node{API: w, Logger: hclog.NewNullLogger()}, execute: inProcess}
	w.edit(func() { w.grant = provide.Grant{} })
	w.provision = e.provision(w)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.provision.Run(ctx) })
	w.stopAgent = func() {
		cancel()
		running.Wait()
	}
}

func (w *world) prepare() error {
	w.setTask(provide.TaskView{Phase: lifecycle.Starting})
	return w.provision.Prepare(w.t.Context(), "web")
}

func (w *world) start() {
	must.NoError(w.t, w.prepare())
	w.setTask(provide.TaskView{Phase: lifecycle.Running})
}

func (w *world) setTask(task provide.TaskView) { w.edit(func() { w.task = task }) }

func (w *world) edit(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *world) put(path, value string) { w.putItems(path, api.VariableItems{"k": value}) }

func (w *world) putItems(path string, items api.VariableItems) {
	w.edit(func() { w.vars[path], w.index = items, w.index+1 })
}

// after lets time pass, and returns what was done to the task since the last call.
func (w *world) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	done := strings.Join(w.actions, " ")
	w.actions = nil
	return done
}

func (w *world) file(name string) string {
	content, _ := os.ReadFile(w.dir.Path("web/local", name))
	return string(content)
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	known, _ := strconv.ParseUint(r.URL.Query().Get("index"), 10, 64)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reading++
	defer func() { w.reading-- }()
	for limit, over := time.After(testConfig.BlockQueryWait), false; known >= w.index && !w.down && !over; w.mu.Lock() {
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-limit:
			over = true
		case <-r.Context().Done():
			over = true
		}
	}
	out.Header().Set("X-Nomad-Index", strconv.FormatUint(w.index, 10))
	out.Header().Set("X-Nomad-LastContact", "0")
	switch path := strings.TrimPrefix(r.URL.Path, "/v1/var/"); {
	case w.down:
		http.Error(out, "No cluster leader", http.StatusInternalServerError)
	case w.vars[path] == nil:
		http.Error(out, "variable not found", http.StatusNotFound)
	default:
		_ = json.NewEncoder(out).Encode(api.Variable{Path: path, Items: w.vars[path]})
	}
}

func (w *world) Dir() allocdir.Dir { return w.dir }

func (w *world) Look() provide.View {
	w.mu.Lock()
	defer w.mu.Unlock()
	return provide.View{Alloc: w.alloc, Tasks: map[string]provide.TaskView{"web": w.task}, Changed: w.changed}
}

func (w *world) Env(task string) (*taskenv.Env, error) {
	return taskenv.Build(taskenv.Source{
		Node: &model.NodeFacts{}, Alloc: w.alloc, Task: w.alloc.TaskSpec(task), Dir: w.dir, Rendered: w.Granted(task).TemplateEnv,
	})
}

func (w *world) Grant(_, _ string, grant provide.Grant) { w.edit(func() { w.grant = grant }) }

func (w *world) Granted(string) provide.Grant {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.grant
}

func (w *world) Note(_, _, text string) { w.edit(func() { w.events = append(w.events, text) }) }
func (w *world) WaitFor(_, _ string)    {}

func (w *world) act(action string) { w.edit(func() { w.actions = append(w.actions, action) }) }

func (w *world) Fail(_, reason string) { w.act(reason) }

func (w *world) Restart(string, string, bool) error {
	w.act("restart")
	w.setTask(provide.TaskView{Phase: lifecycle.Running, Stopping: true})
	return nil
}

func (w *world) Signal(_ context.Context, _, signal, _ string) error {
	w.act(signal)
	return nil
}

func (w *world) Save(_ string, value any) (err error) {
	w.saved, err = json.Marshal(value)
	return err
}

func (w *world) Load(_ string, value any) (bool, error) {
	if w.saved == nil {
		return false, nil
	}
	return true, json.Unmarshal(w.saved, value)
}
