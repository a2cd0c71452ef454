package drivertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

var checks = map[string]func(*rig){
	"fingerprint":                  fingerprint,
	"exit code and output":         exitCodeAndOutput,
	"environment":                  environment,
	"an absent task is no error":   absentTask,
	"a bad config is invalid":      badConfig,
	"start is idempotent":          startIsIdempotent,
	"wait obeys its context":       waitObeysContext,
	"signals reach the main only":  signals,
	"exit ends what was left":      exitEndsLeftovers,
	"kill ends every process":      killEndsAll,
	"kill outruns forks":           killOutrunsForks,
	"kill spares other tasks":      killSparesOthers,
	"destroy kills and forgets":    destroy,
	"tasks outlive the agent":      outliveAgent,
	"exit records outlive agents":  recordsOutliveAgent,
	"logs rotate across restarts":  rotation,
	"logs can be disabled":         disabledLogs,
	"logs follow no planted links": plantedLinks,
	"deleted logs are made again":  deletedLogs,
}

func fingerprint(r *rig) {
	got := r.driver.Fingerprint(Context(r))
	must.True(r, got.Detected && got.Healthy)
	must.Eq(r, "1", got.Attributes["driver."+r.driver.Name()])
}

func exitCodeAndOutput(r *rig) {
	before := time.Now()
	started := r.start("cat; echo out; echo err >&2; echo again >/dev/stdout; printf unfinished; exit 7")
	status := r.wait()
	must.Eq(r, driver.Exit{Code: 7}, status.Exit)
	must.Eq(r, started.StartedAt, status.StartedAt)
	must.False(r, status.StartedAt.Before(before) || status.FinishedAt.Before(status.StartedAt))
	must.Eq(r, "out\nagain\nunfinished", r.log("stdout.0"))
	must.Eq(r, "err\n", r.log("stderr.0"))

	r.signal("SIGTERM")
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	must.Eq(r, status, r.inspect())
}

func environment(r *rig) {
	r.task.Env["TEXT"] = "two\nlines, $HOME and 'é'"
	must.True(r, r.run(`printf %s "$TEXT"`).Succeeded())
	must.Eq(r, r.task.Env["TEXT"], r.log("stdout.0"))
}

func absentTask(r *rig) {
	r.signal("SIGTERM")
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	must.NoError(r, r.driver.Destroy(Context(r), r.task.ID))
	status, err := r.driver.Wait(Context(r), r.task.ID)
	must.NoError(r, err)
	must.Eq(r, driver.Absent, status.State)
	must.Eq(r, driver.Absent, r.inspect().State)
}

func badConfig(r *rig) {
	r.task.Config = r.shell("true")
	r.task.Config["misspelt"] = true
	_, err := r.driver.Start(Context(r), r.task)
	must.ErrorIs(r, err, driver.ErrInvalidTask)
	must.ErrorContains(r, err, "misspelt")
	must.Eq(r, driver.Absent, r.inspect().State)
}

func startIsIdempotent(r *rig) {
	const script = "echo once"
	r.task.Config = r.shell(script)
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() {
			_, err := r.driver.Start(Context(r), r.task)
			test.NoError(r, err)
		})
	}
	starts.Wait()
	status := r.wait()
	must.Eq(r, status, r.start(script))
	must.Eq(r, "once\n", r.log("stdout.0"))
}

func waitObeysContext(r *rig) {
	r.startSleeper()
	must.Eq(r, "", r.log("stdout.0")+r.log("stderr.0"))
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := r.driver.Wait(ctx, r.task.ID)
	must.ErrorIs(r, err, context.DeadlineExceeded)
	must.Eq(r, driver.Running, r.inspect().State)
}

func signals(r *rig) {
	r.start(fmt.Sprintf("trap 'echo caught' USR1; %s & while :; do wait; done", r.sleeper))
	r.sleeper.Await(r, 1)
	must.ErrorContains(r, r.driver.Signal(Context(r), r.task.ID, "SIGNOPE"), "SIGNOPE")
	r.signal("SIGUSR1")
	AwaitOutput(r, r.task, "caught")
	must.Len(r, 1, r.sleeper.PIDs())

	r.signal("SIGKILL")
	must.Eq(r, driver.Exit{Code: 137, Signal: 9}, r.wait().Exit)
}

func exitEndsLeftovers(r *rig) {
	r.start("trap 'exit 0' TERM; " + r.sleeper.Daemons() + "wait")
	r.sleeper.Await(r, 3)
	r.signal("SIGTERM")
	must.True(r, r.wait().Exit.Succeeded())
	must.SliceEmpty(r, r.sleeper.PIDs())
}

func killEndsAll(r *rig) {
	r.start("trap '' TERM INT; " + r.sleeper.Daemons() + "echo ready; kill -STOP $$; wait")
	r.sleeper.Await(r, 3)
	AwaitOutput(r, r.task, "ready")
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	must.Eq(r, driver.Exit{Code: 137, Signal: 9}, r.wait().Exit)
	must.SliceEmpty(r, r.sleeper.PIDs())
}

func killOutrunsForks(r *rig) {
	r.start(fmt.Sprintf("(for i in $(seq 200); do (setsid %s &); echo $i; done) & %[1]s", r.sleeper))
	AwaitOutput(r, r.task, "5\n")
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	r.wait()
	must.SliceEmpty(r, r.sleeper.PIDs())
}

func killSparesOthers(r *rig) {
	r.start(r.sleeper.Daemons() + "wait")
	r.task.ID.Attempt++
	r.start(r.sleeper.Daemons() + "wait")
	r.sleeper.Await(r, 6)
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	r.wait()
	must.Len(r, 3, r.sleeper.PIDs())
}

func destroy(r *rig) {
	r.startSleeper()
	must.NoError(r, r.driver.Destroy(Context(r), r.task.ID))
	must.SliceEmpty(r, r.sleeper.PIDs())
	must.Eq(r, driver.Absent, r.inspect().State)

	r.stopAgent()
	r.driver, r.stopAgent = r.startAgent()
	must.Eq(r, driver.Absent, r.inspect().State)
}

func outliveAgent(r *rig) {
	script := fmt.Sprintf("trap 'echo bye; exit 3' TERM; %s & wait", r.sleeper)
	started := r.start(script)
	r.sleeper.Await(r, 1)
	pids := r.sleeper.PIDs()

	r.stopAgent()
	r.driver, r.stopAgent = r.startAgent()
	must.Eq(r, started, r.inspect())
	must.Eq(r, started, r.start(script))
	must.Eq(r, pids, r.sleeper.PIDs())

	r.signal("SIGTERM")
	must.Eq(r, driver.Exit{Code: 3}, r.wait().Exit)
	must.Eq(r, "bye\n", r.log("stdout.0"))
}

func recordsOutliveAgent(r *rig) {
	r.run("echo once; exit 5")
	status := r.inspect()
	r.stopAgent()
	r.driver, r.stopAgent = r.startAgent()
	must.Eq(r, status, r.start("echo once; exit 5"))
	must.Eq(r, "once\n", r.log("stdout.0"))
}

func rotation(r *rig) {
	r.task.Logs.MaxFiles, r.task.Logs.MaxFileBytes = 3, 100_000
	// Seven bytes a line: three and a half files, and then three more.
	r.run("seq 100000 149999")
	r.task.ID.Attempt++
	r.run("seq 150000 192857")

	files, err := filepath.Glob(filepath.Join(r.task.Logs.Dir, "*.stdout.*"))
	must.NoError(r, err)
	must.Len(r, 3, files)
	var kept, all strings.Builder
	for index := range 10 {
		if data, err := os.ReadFile(filepath.Join(r.task.Logs.Dir, fmt.Sprint("web.stdout.", index))); err == nil {
			must.GreaterEq(r, 4, index)
			must.LessEq(r, 100_000, len(data))
			must.Zero(r, len(data)%7)
			kept.Write(data)
		}
	}
	for n := 100000; n <= 192857; n++ {
		fmt.Fprintln(&all, n)
	}
	must.Greater(r, 130_000, kept.Len())
	must.True(r, strings.HasSuffix(all.String(), kept.String()))
}

func disabledLogs(r *rig) {
	r.task.Logs.Disabled = true
	must.True(r, r.run("seq 100000 && seq 100000 >&2").Succeeded())
	files, err := os.ReadDir(r.task.Logs.Dir)
	must.NoError(r, err)
	must.SliceEmpty(r, files)
}

func deletedLogs(r *rig) {
	r.start(fmt.Sprintf("n=0; trap 'n=$((n+1)); echo line $n' USR1; echo ready; %s & while :; do wait; done", r.sleeper))
	AwaitOutput(r, r.task, "ready")
	file := filepath.Join(r.task.Logs.Dir, "web.stdout.0")
	for i, deleted := range []string{file, r.task.Logs.Dir} {
		must.NoError(r, os.RemoveAll(deleted))
		r.signal("SIGUSR1")
		Eventually(r, "a new log file", func() bool {
			text, _ := os.ReadFile(file)
			return string(text) == fmt.Sprintln("line", i+1)
		})
	}

	must.NoError(r, r.driver.Destroy(Context(r), r.task.ID))
	must.NoError(r, os.RemoveAll(r.task.Logs.Dir))
	r.task.ID.Attempt++
	r.run("echo restarted")
	must.Eq(r, "restarted\n", r.log("stdout.0"))
}

func plantedLinks(r *rig) {
	victim := filepath.Join(r.TempDir(), "victim")
	must.NoError(r, os.WriteFile(victim, []byte("intact"), 0o600))
	must.NoError(r, os.Symlink(victim, filepath.Join(r.task.Logs.Dir, "web.stdout.0")))
	r.run("echo hello")
	must.FileContains(r, victim, "intact")
	must.Eq(r, "intact", r.log("stdout.0"))
	must.Eq(r, "hello\n", r.log("stdout.1"))
}
