package access

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/creack/pty"
	"github.com/shoenig/test/must"
	"golang.org/x/term"

	"github.com/drover/drover/regression/harness"
)

func TestExecAndActions(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	alloc, agent := start(t, c, idle()), c.Server()

	own := []string{"-h", "--help", "-version", "-task", "-t", "--", "a b", "", "${HOME}"}
	printed := c.MustRun(append([]string{"alloc", "exec", "-job", "-task", "main", "web", "printf", "[%s]"}, own...)...)
	must.Eq(t, "["+strings.Join(own, "][")+"]", printed.Output())
	must.Eq(t, "", agent.Invoke(harness.Invocation{Args: []string{"exec", "-i=false", alloc.ID, "cat"}, Stdin: "unread"}).Wait().Output())
	must.Eq(t, 137, c.Run("exec", alloc.ID, "sh", "-c", "kill -9 $$").Code)
	unread := agent.Invoke(harness.Invocation{Args: []string{"exec", alloc.ID, "echo", "done"}, Stdin: strings.Repeat("x", 4<<20)}).Wait()
	must.Eq(t, "done\n", unread.Output())

	interrupted := c.Spawn("exec", alloc.ID, "sleep", "3603")
	c.Await("the command to run", func() bool { return sleeps("3603") })
	interrupted.Signal(os.Interrupt)
	fails(t, interrupted.Wait(), "Interrupted")
	c.Await("the command to end", func() bool { return !sleeps("3603") })

	must.Eq(t, 3, c.Run("job", "action", "-job", "web", "-alloc", alloc.ID[:8], "greet").Code)
	fails(t, c.Run("action", "-job", "web", "wave"), `"wave" is not found`)
	listed := get(t, agent, "job/web/actions")
	must.StrHasPrefix(t, `200 [{"Name":"greet","Command":"/bin/sh","Args":["-c",`, listed)
	must.StrContains(t, listed, `"TaskName":"main"`)

	execRoute, actionQuery := "client/allocation/"+alloc.ID+"/exec?", "/action?task=main&allocID="+alloc.ID
	for path, want := range map[string]string{
		execRoute + "task=main&command=ls":                  "400 command must be a JSON list",
		execRoute + "task=main&command=[]":                  "400 command must be a JSON list",
		execRoute + "task=other&command=[%22ls%22]":         `400 unknown task name "other"`,
		execRoute + "task=main&command=[%22ls%22]&tty=some": "400 Invalid tty",
		execRoute + "task=main&command=[%22ls%22]":          "400 this route needs a websocket",
		"job/web" + actionQuery + "&action=wave":            "400 action wave not found in task main",
		"job/other" + actionQuery + "&action=greet":         "400 job other does not have allocation",
	} {
		must.StrHasPrefix(t, want, get(t, agent, path))
	}

	outlived := c.Spawn("exec", alloc.ID, "sleep", "3604")
	c.Await("the command to run", func() bool { return sleeps("3604") })
	c.MustRun("job", "stop", "web")
	must.NonZero(t, outlived.Wait().Code)
	must.False(t, sleeps("3604"))
	fails(t, c.Run("exec", alloc.ID, "true"), `task "main" is not running`)
}

func TestFramesOfABrowser(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	address := execURL(c.Server(), start(t, c, idle()), `["cat"]`) + "&ws_handshake=true"
	converse := func(messages ...string) (frames string, status websocket.StatusCode) {
		conn, _, err := websocket.Dial(t.Context(), address, nil) //nolint:bodyclose // Dial closes it
		must.NoError(t, err)
		for _, message := range messages {
			must.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte(message)))
		}
		for {
			_, frame, err := conn.Read(t.Context())
			if err != nil {
				return strings.ReplaceAll(frames, "{}\n", ""), websocket.CloseStatus(err)
			}
			frames += string(frame)
		}
	}
	const hello = `{"version":1,"auth_token":""}`
	frames, status := converse(hello, `{}`, `{"tty_size":{"height":-1,"width":99999}}`, `{"stdin":{"data":"aGk="}}`, `{"stdin":{"close":true}}`)
	must.Eq(t, `{"stdout":{"data":"aGk="}}
{"stdout":{"close":true}}
{"stderr":{"close":true}}
{"exited":true,"result":{"exit_code":0}}
`, frames)
	must.Eq(t, websocket.StatusNormalClosure, status)
	_, status = converse(`{"version":2}`)
	must.Eq(t, websocket.StatusPolicyViolation, status)
	_, status = converse(hello, `no JSON`)
	must.Eq(t, websocket.StatusInvalidFramePayloadData, status)
}

// A terminal is where a user sits and runs the CLI.
type terminal struct {
	t              *testing.T
	c              *harness.Cluster
	keyboard, line *os.File
	cli            *exec.Cmd

	mu     sync.Mutex
	screen []byte
}

func (u *terminal) Write(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.screen = append(u.screen, p...)
	return len(p), nil
}

func openTerminal(t *testing.T, c *harness.Cluster) *terminal {
	keyboard, line, err := pty.Open()
	must.NoError(t, err)
	t.Cleanup(func() {
		line.Close()
		keyboard.Close()
	})
	must.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: 97}))
	u := &terminal{t: t, c: c, keyboard: keyboard, line: line}
	go func() { _, _ = io.Copy(u, keyboard) }()
	return u
}

// run starts the CLI, and returns what waits for its exit code and checks that it restored the terminal.
func (u *terminal) run(args ...string) (wait func() int) {
	before, err := term.GetState(int(u.line.Fd()))
	must.NoError(u.t, err)
	u.cli = exec.CommandContext(u.t.Context(), u.c.Binary, args...)
	u.cli.Env, u.cli.Stdin, u.cli.Stdout, u.cli.Stderr = []string{"NOMAD_ADDR=" + u.c.Server().URL()}, u.line, u.line, u.line
	must.NoError(u.t, u.cli.Start())
	return func() int {
		u.c.Await("the CLI to end", func() bool {
			_, alive := harness.FindProcess(u.cli.Process.Pid)
			return !alive
		})
		_ = u.cli.Wait()
		after, err := term.GetState(int(u.line.Fd()))
		must.NoError(u.t, err)
		must.True(u.t, *before == *after)
		return u.cli.ProcessState.ExitCode()
	}
}

// press types the keys, and waits for text to appear after the last that was waited for.
func (u *terminal) press(keys, text string) {
	_, err := u.keyboard.WriteString(keys)
	must.NoError(u.t, err)
	u.c.Await("the terminal to show "+text, func() bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		_, rest, found := strings.Cut(string(u.screen), text)
		if found {
			u.screen = []byte(rest)
		}
		return found
	})
}

// checkAccess uses a terminal, files and statistics on a task that has a shell.
func checkAccess(t *testing.T, c *harness.Cluster, task string) {
	alloc, user := start(t, c, task), openTerminal(t, c)
	wait := user.run("exec", alloc.ID, "/bin/sh", "-c", `trap 'echo caught; exit 5' INT; echo ready; while :; do stty size; sleep 0.1; done`)
	user.press("", "31 97")
	must.NoError(t, pty.Setsize(user.keyboard, &pty.Winsize{Rows: 40, Cols: 120}))
	must.NoError(t, user.cli.Process.Signal(syscall.SIGWINCH))
	user.press("", "40 120")
	user.press("\x03", "caught")
	must.Eq(t, 5, wait())

	wait = user.run("exec", "-e", "!", alloc.ID, "/bin/sh", "-c", `echo ready; while read line; do echo "$NOMAD_TASK_NAME got $line"; done`)
	user.press("", "ready")
	user.press("~.\r", "main got ~.")
	user.press("!!.\r", "main got !.")
	user.press("!.", "Connection closed")
	must.Eq(t, 1, wait())

	shell(c, alloc, `echo text > $NOMAD_TASK_DIR/file; echo secret > $NOMAD_SECRETS_DIR/file`)
	must.Eq(t, "text\n", c.MustRun("fs", alloc.ID, "main/local/file").Stdout)
	fails(t, c.Run("fs", alloc.ID, "main/secrets/file"), "prohibited")

	busy := c.Spawn("exec", alloc.ID, "/bin/sh", "-c", "while :; do :; done")
	c.Await("the statistics to show work", func() bool {
		used, err := c.API().Allocations().Stats(alloc, nil)
		must.NoError(t, err)
		memory := used.ResourceUsage.MemoryStats
		return used.ResourceUsage.CpuStats.TotalTicks > 0 && memory.RSS+memory.Usage > 0
	})
	busy.Signal(os.Interrupt)
	c.MustRun("job", "stop", "web")
}

func TestRawExecTask(t *testing.T) {
	t.Parallel()
	checkAccess(t, harness.Dev(t), idle())
}
