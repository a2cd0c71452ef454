package command

import (
	"errors"
	"io"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/term"
)

var errEscaped = errors.New("the user left by the escape sequence")

// terminalFlags say how a remote command is tied to this one's input and output.
type terminalFlags struct {
	input, tty bool
	escape     string
}

func (o *terminalFlags) flags(f *flagSet) {
	o.input, o.escape = true, "~"
	f.bool(&o.input, "i", "Pass standard input on. Default: true; turn it off with -i=false.")
	f.bool(&o.tty, "t", "Give the command a terminal. Default: true if standard input and output are terminals.")
	f.string(&o.escape, "e=<character>", `With a terminal, this character and a dot at the start of a line end the session.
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

func (o *terminalFlags) check(c *call) error {
	_, typed := terminalOf(c.In)
	if _, shown := terminalOf(c.Out); !c.flags.given("t") {
		o.tty = o.input && typed && shown
	}
	switch {
	case o.tty && !o.input:
		return failf("-i must be enabled if running with tty")
	case o.escape != "none" && len(o.escape) != 1:
		return failf("-e requires 'none' or a single character")
	case o.tty && !typed:
		return failf("failed to exec into task: standard input is not a terminal, which -t needs")
	}
	return nil
}

// attach runs the command that the route starts, and ends with its exit code.
func (o *terminalFlags) attach(c *call, path string, params url.Values) error {
	defer c.catchInterrupt()()
	params.Set("tty", strconv.FormatBool(o.tty))
	code, err := o.converse(c, path+"?"+params.Encode())
	switch {
	case errors.Is(err, errEscaped):
		return failf("\nConnection closed")
	case err != nil && c.ctx.Err() != nil:
		return failf("Interrupted, which also ends the command.")
	case err != nil:
		return failf("failed to exec into task: %w", err)
	case code != 0:
		return exitWith(code, nil)
	}
	return nil
}

func (o *terminalFlags) converse(c *call, path string) (int, error) {
	session, err := c.dialExec(path)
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
func followSize(fd int, session *execSession) (stop func()) {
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

// escapeReader passes keys on until a line starts with its character and a dot.
type escapeReader struct {
	keys   io.Reader
	escape byte

	lineStart, escaping bool
	ready               []byte
	err                 error
}

func newEscapeReader(keys io.Reader, escape byte) *escapeReader {
	return &escapeReader{keys: keys, escape: escape, lineStart: true}
}

func (r *escapeReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.keys.Read(p)
		r.take(p[:n])
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *escapeReader) take(keys []byte) {
	for _, key := range keys {
		held := r.escaping
		r.escaping = r.lineStart && key == r.escape
		r.lineStart = key == '\r' || key == '\n'
		switch {
		case held && key == '.':
			r.err = errEscaped
			return
		case held && key != r.escape:
			r.ready = append(r.ready, r.escape, key)
		case !r.escaping:
			r.ready = append(r.ready, key)
		}
	}
}
