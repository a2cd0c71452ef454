// Package console connects the local terminal, or standard input and output, to a
// command that runs in a task.
package console

import (
	"errors"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"

	"github.com/drover/drover/command/internal/cli"
)

// Options are the -i, -t and -e flags, which say how to connect to the remote command.
type Options struct {
	input, tty bool
	escape     string
}

func (o *Options) Flags(f *cli.FlagSet) {
	o.input, o.escape = true, "~"
	f.Bool(&o.input, "i", "Pass standard input on. Default: true; turn it off with -i=false.")
	f.Bool(&o.tty, "t", "Give the command a terminal. Default: true if standard input and output are terminals.")
	f.String(&o.escape, "e=<character>", `With a terminal, this character and a dot at the start of a line end the session.
		Type it twice to send it once. "none" turns this off. Default: "~".`)
}

// terminalOf returns the descriptor of a stream that is a terminal.
func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Check gives -t its default, and refuses flags that cannot work.
func (o *Options) Check(c *cli.Call) error {
	_, typed := terminalOf(c.In)
	if _, shown := terminalOf(c.Out); !c.Flags.Given("t") {
		o.tty = o.input && typed && shown
	}
	switch {
	case o.tty && !o.input:
		return cli.Failf("-i must be enabled if running with tty")
	case o.escape != "none" && len(o.escape) != 1:
		return cli.Failf("-e requires 'none' or a single character")
	case o.tty && !typed:
		return cli.Failf("failed to exec into task: standard input is not a terminal, which -t needs")
	}
	return nil
}

// Attach starts a remote command through the API path, and connects to it until it ends.
// The error carries the command's exit code.
func (o *Options) Attach(c *cli.Call, path string, params url.Values) error {
	defer c.CatchInterrupt()()
	params.Set("tty", strconv.FormatBool(o.tty))
	code, err := o.runSession(c, path+"?"+params.Encode())
	switch {
	case errors.Is(err, errEscaped):
		return cli.Failf("\nConnection closed")
	case err != nil && c.Ctx.Err() != nil:
		return cli.Failf("Interrupted, which also ends the command.")
	case err != nil:
		return cli.Failf("failed to exec into task: %w", err)
	case code != 0:
		return cli.ExitWith(code, nil)
	}
	return nil
}

func (o *Options) runSession(c *cli.Call, path string) (int, error) {
	session, err := dial(c, path)
	if err != nil {
		return 0, err
	}
	defer session.close()
	input := c.In
	if !o.input {
		input = strings.NewReader("")
	}
	if fd, _ := terminalOf(c.In); o.tty {
		before, err := term.MakeRaw(fd)
		if err != nil {
			return 0, err
		}
		defer func() { _ = term.Restore(fd, before) }()
		defer followSize(fd, session)()
		if o.escape != "none" {
			input = newEscapeReader(input, o.escape[0])
		}
	}
	return session.run(input, c.Out, c.Err)
}

// followSize sends the terminal's size now, and whenever it changes.
func followSize(fd int, session *session) (stop func()) {
	resized := make(chan os.Signal, 1)
	notifyResize(resized)
	send := func() {
		if width, height, err := term.GetSize(fd); err == nil {
			session.send(api.ExecStreamingInput{TTYSize: &api.TerminalSize{Height: height, Width: width}})
		}
	}
	send()
	go func() {
		for range resized {
			send()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}
