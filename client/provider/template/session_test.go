package template

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

type specs = []*api.Template

func TestOnlyOwnInputsCount(t *testing.T) {
	inWorld(t, specs{spec("a", item("a")+clock, "SIGHUP"), spec("b", item("b")+clock, "SIGUSR1"), spec("c", clock, "restart")}, func(t *testing.T, w *world) {
		w.start()
		must.Eq(t, "", w.after(time.Hour))
		w.put("a", "2")
		must.Eq(t, "", w.after(4*time.Second))
		must.Eq(t, "SIGHUP", w.after(time.Hour))
		must.Eq(t, "2 01:00:05", w.file("a"))
		must.Eq(t, "1 00:00:00", w.file("b"))

		w.putItems("a", api.VariableItems{"k": "2", "unread": "x"})
		must.Eq(t, "", w.after(time.Hour))
		w.put("b", "2")
		w.after(time.Second)
		w.put("b", "1")
		must.Eq(t, "", w.after(time.Hour))
	})
}

func TestOneActionForAllChanges(t *testing.T) {
	inWorld(t, specs{
		spec("1", item("a"), "SIGHUP"), spec("2", item("a"), "SIGHUP"), spec("3", item("a"), "SIGUSR1"),
		spec("4", item("a"), "noop"), spec("5", item("b"), "restart"),
	}, func(t *testing.T, w *world) {
		w.start()
		w.put("a", "2")
		must.Eq(t, "SIGHUP SIGUSR1", w.after(time.Hour))
		must.Eq(t, "2", w.file("4"))
		w.put("a", "3")
		w.after(3 * time.Second)
		w.put("b", "3")
		must.Eq(t, "restart", w.after(time.Hour))
		w.start()
		must.Eq(t, "", w.after(time.Hour))
	})
}

func TestRestlessValueComesEveryMax(t *testing.T) {
	inWorld(t, specs{spec("a", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		var at []int
		for second := range 200 {
			w.put("a", "v"+strconv.Itoa(second))
			if w.after(time.Second) != "" {
				at = append(at, second)
			}
		}
		must.Len(t, 3, at)
		for i, second := range at {
			must.Between(t, 60*(i+1)-1, second, 61*(i+1))
		}
	})
}

func TestSplayJoinsChanges(t *testing.T) {
	splayed := spec("a", item("a"), "SIGHUP")
	splayed.Splay = new(100_000 * time.Hour)
	inWorld(t, specs{splayed}, func(t *testing.T, w *world) {
		w.start()
		for _, value := range []string{"2", "3"} {
			w.put("a", value)
			must.Eq(t, "", w.after(6*time.Second))
			must.Eq(t, value, w.file("a"))
		}
		*splayed.Splay = time.Minute
		w.stopAgent()
		w.startAgent()
		must.Eq(t, "SIGHUP", w.after(time.Minute))
	})
}

func TestAgentRestart(t *testing.T) {
	env := spec("env", "A=x{{ env \"A\" }}"+item("a")+"\nAT={{ timestamp }}\nR={{ sprig_randInt 0 999999999 }}", "restart")
	env.Envvars = new(true)
	inWorld(t, specs{env}, func(t *testing.T, w *world) {
		w.put("a", "hunter2")
		w.start()
		w.after(time.Hour)
		w.stopAgent()
		must.StrNotContains(t, string(w.saved), "hunter2")
		w.startAgent()
		must.Eq(t, "xhunter2", w.Granted("web").TemplateEnv["A"])
		must.Eq(t, "", w.after(time.Hour))

		w.stopAgent()
		w.put("a", "2")
		w.startAgent()
		must.Eq(t, "restart", w.after(time.Hour))
		must.Eq(t, "x2", w.Granted("web").TemplateEnv["A"])
	})
}

func TestTaskThatIsNotUp(t *testing.T) {
	inWorld(t, specs{spec("a", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		must.NoError(t, w.prepare())
		w.put("a", "while starting")
		must.Eq(t, "", w.after(time.Hour))
		w.setTask(provide.TaskView{Phase: lifecycle.Running, StartedAt: time.Now()})
		must.Eq(t, "", w.after(signalGrace/2))
		must.Eq(t, "SIGHUP", w.after(time.Hour))

		for _, task := range []provide.TaskView{{Phase: lifecycle.Running, Stopping: true}, {Phase: lifecycle.Waiting}} {
			w.setTask(task)
			w.put("a", string(task.Phase))
			must.Eq(t, "", w.after(time.Hour))
			must.Eq(t, string(task.Phase), w.file("a"))
		}
		w.put("a", "just before")
		w.after(time.Second)
		w.start()
		must.Eq(t, "just before", w.file("a"))
		must.Eq(t, "", w.after(time.Hour))
	})
}

func TestEndedTaskReadsNothingUntilItIsRevived(t *testing.T) {
	inWorld(t, specs{spec("a", item("a"), "restart")}, func(t *testing.T, w *world) {
		w.start()
		w.setTask(provide.TaskView{Phase: lifecycle.Dead})
		w.put("a", "2")
		must.Eq(t, "", w.after(time.Hour))
		must.Eq(t, "1", w.file("a"))
		must.Zero(t, w.reading)

		w.start()
		must.Eq(t, "2", w.file("a"))
		must.Eq(t, "", w.after(time.Hour))
		// A session at rest ends with its allocation.
		w.setTask(provide.TaskView{Phase: lifecycle.Dead})
		w.stopAgent()
	})
}

func TestDataThatNamesOtherData(t *testing.T) {
	inWorld(t, specs{spec("a", `{{ with nomadVar "a" }}{{ (nomadVar (print "x" .k)).k }}{{ end }}`, "SIGHUP"), spec("b", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.put("x1", "one")
		w.put("x2", "two")
		w.start()
		must.Eq(t, "one", w.file("a"))
		w.put("a", "2")
		must.Eq(t, "SIGHUP", w.after(time.Hour))
		must.Eq(t, "two", w.file("a"))
		must.Eq(t, 2, w.reading)

		w.put("a", "3")
		must.Eq(t, "SIGHUP", w.after(time.Hour))
		must.Eq(t, "two 3", w.file("a")+" "+w.file("b"))
		must.Eq(t, []string{"Missing: nomad.var.block(x3@default.global)"}, w.events)
		w.put("x3", "three")
		must.Eq(t, "SIGHUP", w.after(time.Hour))
		must.Eq(t, "three", w.file("a"))
	})
}

func TestOutage(t *testing.T) {
	inWorld(t, specs{spec("a", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.edit(func() { w.down = true })
		must.ErrorContains(t, w.prepare(), "local/a: gave up after 3 retries: cannot read nomad.var.block(a@default.global) from Nomad")
		w.edit(func() { w.down = false })
		w.start()

		w.after(time.Second)
		w.edit(func() { w.down, w.events = true, nil })
		must.Eq(t, "", w.after(10*time.Minute))
		w.start()
		w.put("a", "2")
		w.edit(func() { w.down = false })
		must.Eq(t, "SIGHUP", w.after(time.Minute))
		must.Len(t, 2, w.events)
		must.StrContains(t, w.events[0], "No cluster leader")
		must.StrHasPrefix(t, "Recovered", w.events[1])
	})
}

func TestRenderAtRestart(t *testing.T) {
	once := spec("once", item("a")+clock, "restart")
	once.Once = new(true)
	inWorld(t, specs{once, spec("lost", clock, "restart")}, func(t *testing.T, w *world) {
		w.start()
		w.put("a", "2")
		must.Eq(t, "", w.after(time.Hour))
		must.Zero(t, w.reading)
		must.NoError(t, os.Remove(w.dir.Path("web/local/lost")))
		w.start()
		must.Eq(t, "1 00:00:00 01:00:00", w.file("once")+w.file("lost"))

		w.after(time.Hour)
		w.alloc.TaskGroup().Tasks[0].RestartPolicy.RenderTemplates = new(true)
		w.start()
		must.Eq(t, "2 02:00:00 02:00:00", w.file("once")+w.file("lost"))
		must.Eq(t, "", w.after(time.Hour))
	})
}

func TestLaterErrors(t *testing.T) {
	inWorld(t, specs{spec("a", `{{ with nomadVar "a" }}{{ parseInt .k.Value }}{{ end }}`, "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		local := w.dir.Path("web/local")
		must.NoError(t, os.Rename(local, local+".away"))
		must.NoError(t, os.WriteFile(local, nil, 0o600))
		w.put("a", "2")
		must.Eq(t, "", w.after(time.Minute))
		must.Len(t, 1, w.events)
		must.NoError(t, os.Remove(local))
		must.Eq(t, "SIGHUP", w.after(time.Minute))

		w.put("a", "hunter2")
		failure := w.after(time.Hour)
		must.Eq(t, 1, strings.Count(failure, "Template failed: local/a: line 1"))
		must.StrNotContains(t, failure, "hunter2")
	})
}

func TestWaitBounds(t *testing.T) {
	c := Config{Wait: Wait{time.Second, time.Hour}, WaitBounds: Wait{2 * time.Second, time.Minute}}
	must.Eq(t, c.Wait, c.waitOf(&api.Template{}))
	must.Eq(t, c.WaitBounds, c.waitOf(&api.Template{Wait: &api.WaitConfig{Min: new(time.Duration(0)), Max: new(time.Hour)}}))
}
