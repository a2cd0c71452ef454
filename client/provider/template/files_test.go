package template

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// An open file, like a mount, stays with the inode.
func TestOnlyAMountedFileIsWrittenInPlace(t *testing.T) {
	inWorld(t, specs{spec("short", item("a"), "SIGHUP"), spec("long", item("a"), "SIGHUP"), spec("dir/other", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		task := w.alloc.TaskSpec("web")
		task.Driver, task.Config = "docker", map[string]any{
			"image": "x", "volumes": []any{"local/short:/etc/a:ro", "local/dir:/etc/dir"},
			"mount": []any{map[string]any{"type": "bind", "source": "../${NOMAD_TASK_NAME}/local/long", "target": "/etc/b"}},
		}
		w.put("a", "a long value")
		w.start()
		opened := map[string]*os.File{}
		for _, name := range []string{"short", "long", "dir/other"} {
			file, err := os.Open(w.dir.Path("web/local", name))
			must.NoError(t, err)
			defer file.Close()
			opened[name] = file
		}
		w.put("a", "new")
		must.Eq(t, "SIGHUP", w.after(time.Minute))
		for name, want := range map[string]string{"short": "new", "long": "new", "dir/other": "a long value"} {
			content, err := io.ReadAll(opened[name])
			must.NoError(t, err)
			must.Eq(t, want, string(content), must.Sprint(name))
			must.Eq(t, "new", w.file(name))
		}
	})
}

func TestTwinTemplatesKeepTheirOwnModeAndAction(t *testing.T) {
	private := spec("private", item("a"), "SIGUSR1")
	private.Perms = new("0400")
	inWorld(t, specs{private, spec("public", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		w.put("a", "2")
		must.Eq(t, "SIGUSR1 SIGHUP", w.after(time.Minute))
		must.Eq(t, "22", w.file("private")+w.file("public"))
		must.FileMode(t, w.dir.Path("web/local/private"), 0o400)
		must.FileMode(t, w.dir.Path("web/local/public"), 0o644)
	})
}

func TestQuietTemplateIsStillWatched(t *testing.T) {
	inWorld(t, specs{spec("a", `{{ with nomadVar "a" }}{{ parseInt .k.Value }}{{ end }}`, "noop")}, func(t *testing.T, w *world) {
		w.start()
		w.put("a", "2")
		must.Eq(t, "", w.after(time.Minute))
		must.Eq(t, "2", w.file("a"))
		w.put("a", "no number")
		must.StrContains(t, w.after(time.Minute), "Template failed: local/a")
	})
}

func TestLinkThatAppearsLaterIsNotFollowed(t *testing.T) {
	inWorld(t, specs{spec("dir/a", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		outside := t.TempDir()
		must.NoError(t, os.RemoveAll(w.dir.Path("web/local/dir")))
		must.NoError(t, os.Symlink(outside, w.dir.Path("web/local/dir")))
		w.put("a", "2")
		must.Eq(t, "", w.after(time.Minute))
		must.FileNotExists(t, outside+"/a")
		must.StrContains(t, w.events[0], "cannot write it")
	})
}

func TestDirectoryVariablesNameTheSameFileUnderEveryDriver(t *testing.T) {
	inWorld(t, specs{spec("a", "", "noop")}, func(t *testing.T, w *world) {
		for _, isolation := range []driver.Isolation{driver.OnHost, driver.InChroot, driver.InImage} {
			env, err := taskenv.Build(taskenv.Source{Node: new(model.NodeFacts), Alloc: w.alloc, Task: w.alloc.TaskSpec("web"), Dir: w.dir, Isolation: isolation})
			must.NoError(t, err)
			disk := files{alloc: w, env: env}
			for name, onHost := range map[string]string{"${NOMAD_SECRETS_DIR}/x": "web/secrets/x", "${NOMAD_TASK_DIR}/x": "web/local/x", "${NOMAD_ALLOC_DIR}/x": "alloc/x"} {
				must.NoError(t, disk.write(name, []byte(name), access{"0644", -1, -1}))
				must.FileContains(t, w.dir.Path(onHost), name)
				content, err := disk.read(name)
				must.NoError(t, err)
				must.Eq(t, name, string(content))
				must.NoError(t, os.Remove(w.dir.Path(onHost)))
			}
		}
	})
}

// panicky is a world whose driver has a bug.
type panicky struct{ *world }

func (panicky) Signal(context.Context, string, string, string) error { panic("a bug") }

func TestPanicFailsOnlyTheTask(t *testing.T) {
	inWorld(t, specs{spec("a", item("a"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		w.stopAgent()
		for _, inSession := range []bool{false, true} {
			e := &engine{Config: testConfig, node: &provide.Node{API: w, Logger: hclog.NewNullLogger()}}
			e.execute = func(_ context.Context, p program, answer func(query) reply) (renderResult, error) {
				if inSession {
					panic("a bug")
				}
				return p.run(answer), nil
			}
			ctx, cancel := context.WithCancel(t.Context())
			go e.provision(panicky{w}).Run(ctx)
			w.put("a", fmt.Sprint(inSession))
			must.StrContains(t, w.after(time.Minute), "internal error in templates")
			cancel()
			w.after(time.Second)
		}
	})
}

func TestScriptRunsOnceForAChangeWhileTheAgentWasDown(t *testing.T) {
	script := spec("a", item("a"), "script")
	script.ChangeScript = &api.ChangeScript{Command: new("reload")}
	inWorld(t, specs{script, spec("b", item("b"), "SIGHUP")}, func(t *testing.T, w *world) {
		w.start()
		w.stopAgent()
		w.put("a", "2")
		w.startAgent()
		must.Eq(t, "reload", w.after(time.Hour))
	})
}

func (w *world) Exec(_ context.Context, _ string, command *driver.Command) (int, error) {
	w.act(command.Args[0])
	return 0, nil
}
