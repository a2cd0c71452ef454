package command

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/nomad/api"
	"github.com/mattn/go-isatty"

	"github.com/drover/drover/command/format"
)

// A call is what a running command has to work with. Its printing methods are
// safe for concurrent use.
type call struct {
	Streams
	ctx     context.Context
	args    []string // the whole command line
	flags   *flagSet
	general generalFlags

	// Both are nil in a local command.
	config *api.Config
	client *api.Client

	printing sync.Mutex
}

func (c *call) connect() (err error) {
	c.config = c.general.config()
	if !strings.Contains(c.config.Address, "://") {
		return failf("Error initializing client: the address %q must start with http://, https:// or unix://", c.config.Address)
	}
	if c.client, err = newClient(*c.config); err != nil {
		return failf("Error initializing client: %w", err)
	}
	return nil
}

// query returns the options for a read in a namespace; "" is the user's choice.
func (c *call) query(namespace string) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: namespace}).WithContext(c.ctx)
}

// write returns the options for a write in a namespace; "" is the user's choice.
func (c *call) write(namespace string) *api.WriteOptions {
	return (&api.WriteOptions{Namespace: namespace}).WithContext(c.ctx)
}

// allNamespaces reports whether the user asked for every namespace.
func (c *call) allNamespaces() bool { return c.config.Namespace == api.AllNamespacesNamespace }

// catchInterrupt makes Ctrl-C and SIGTERM cancel c.ctx, where they would end
// the process, until restore is called. Call it before starting goroutines.
func (c *call) catchInterrupt() (restore func()) {
	parent := c.ctx
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	c.ctx = ctx
	return func() {
		stop()
		c.ctx = parent
	}
}

func (c *call) verbose() bool { return c.flags.isOn("verbose") }

// id shortens a UUID unless -verbose is on.
func (c *call) id(id string) string {
	if c.verbose() {
		return id
	}
	return format.ShortID(id)
}

// A style is the parameter of a terminal's "select graphic rendition" sequence.
type style string

const (
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// paint styles text that is meant for standard output.
func (c *call) paint(s style, text string) string { return c.paintFor(c.Out, s, text) }

func (c *call) paintFor(w io.Writer, s style, text string) string {
	file, ok := w.(*os.File)
	if !c.general.wantsColor(ok && isatty.IsTerminal(file.Fd())) {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (c *call) writeLine(w io.Writer, text string) {
	c.printing.Lock()
	defer c.printing.Unlock()
	fmt.Fprintln(w, text)
}

// println writes a line to standard output.
func (c *call) println(text string) { c.writeLine(c.Out, text) }

// printf writes a line to standard output. Like warnf and errorf, it adds the newline.
func (c *call) printf(format string, args ...any) { c.println(fmt.Sprintf(format, args...)) }

// section writes an empty line, a heading and its body.
func (c *call) section(heading, body string) {
	c.println("\n" + c.paint(bold, heading) + "\n" + body)
}

// warnf writes a line to standard error.
func (c *call) warnf(format string, args ...any) {
	c.writeLine(c.Err, c.paintFor(c.Err, yellow, fmt.Sprintf(format, args...)))
}

// errorf writes a line to standard error.
func (c *call) errorf(format string, args ...any) {
	c.writeLine(c.Err, c.paintFor(c.Err, red, fmt.Sprintf(format, args...)))
}

// printError writes an error to standard error, unless it is only an exit code.
func (c *call) printError(err error) {
	if message := err.Error(); message != "" {
		c.errorf("%s", message)
	}
}

// ask prints a question and reads one line, without its surrounding space. It
// takes no more than that from standard input, which may hold further answers.
func (c *call) ask(question string) (string, error) {
	fmt.Fprint(c.Out, question+" ")
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		_, err := io.ReadFull(c.In, b)
		if err != nil && len(line) == 0 {
			return "", failf("Failed to read the answer: %w", err)
		}
		if err != nil || b[0] == '\n' {
			return strings.TrimSpace(string(line)), nil
		}
	}
}
