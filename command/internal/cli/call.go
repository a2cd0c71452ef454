package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/format"
)

// Streams are the standard streams of one run.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// A Call is one run of a command: its context, streams, flags and API client. Its
// printing methods are safe for concurrent use.
type Call struct {
	Streams
	Ctx      context.Context
	args     []string // the whole command line
	commands []*Command
	Flags    *FlagSet
	General  GeneralFlags

	// Both are nil in a local command.
	Config *api.Config
	Client *api.Client

	printing sync.Mutex
}

// Query returns the options for a read. An empty namespace means the one that the user chose.
func (c *Call) Query(namespace string) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: namespace}).WithContext(c.Ctx)
}

// Write returns the options for a write. An empty namespace means the one that the user chose.
func (c *Call) Write(namespace string) *api.WriteOptions {
	return (&api.WriteOptions{Namespace: namespace}).WithContext(c.Ctx)
}

// AllNamespaces reports whether the user asked for every namespace.
func (c *Call) AllNamespaces() bool { return c.Config.Namespace == api.AllNamespacesNamespace }

// CatchInterrupt makes Ctrl-C and SIGTERM cancel c.Ctx instead of ending the process,
// until restore is called. Call it before starting goroutines.
func (c *Call) CatchInterrupt() (restore func()) {
	parent := c.Ctx
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process
	c.Ctx = ctx
	return func() {
		stop()
		c.Ctx = parent
	}
}

// Verbose reports whether -verbose is on.
func (c *Call) Verbose() bool { return c.Flags.IsOn("verbose") }

// ID shortens a UUID unless -verbose is on.
func (c *Call) ID(id string) string {
	if c.Verbose() {
		return id
	}
	return format.ShortID(id)
}

// Delegate runs another command with its default flags, and this call's -verbose.
func (c *Call) Delegate(name string, args ...string) error {
	i := slices.IndexFunc(c.commands, func(cmd *Command) bool { return cmd.Name == name })
	if i < 0 {
		return missingError(name)
	}
	r := c.commands[i].New()
	r.Flags(newFlagSet())
	return r.Run(c, args)
}
