// Package command is the command line: Main, and the list of all commands. It
// reaches a cluster only through the api module, so it works against upstream's
// agents as well as Drover's.
//
// Each subject is a package below this one that exports Commands. The framework
// is in internal/cli, and job/allocs.go is a short example of a command.
package command

import (
	"context"
	"io"
	"slices"

	hcli "github.com/hashicorp/cli"

	"github.com/drover/drover/command/acl"
	"github.com/drover/drover/command/alloc"
	"github.com/drover/drover/command/deployment"
	"github.com/drover/drover/command/eval"
	"github.com/drover/drover/command/hclfmt"
	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/job"
	"github.com/drover/drover/command/migrate"
	"github.com/drover/drover/command/namespace"
	"github.com/drover/drover/command/node"
	"github.com/drover/drover/command/operator"
	"github.com/drover/drover/command/scaling"
	"github.com/drover/drover/command/service"
	"github.com/drover/drover/command/tls"
	"github.com/drover/drover/command/variable"
	"github.com/drover/drover/command/volume"
)

// Main runs the command line args and returns the exit code. Cancelling ctx
// has the effect of Ctrl-C on a command that waits.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	streams := cli.Streams{In: stdin, Out: stdout, Err: stderr}
	app := cli.App{
		Version:  versionText,
		Commands: commands(),
		Raw:      map[string]hcli.Command{"agent": agentCommand{streams}},
	}
	return app.Run(ctx, args, streams)
}

// commands lists every command but "agent".
func commands() []*cli.Command {
	own := []*cli.Command{
		cli.Group("config", "Check an agent's configuration"),
		configValidateCommand,
		statusCommand,
		openUICommand,
		showVersionCommand,
	}
	return slices.Concat(
		own,
		acl.Commands(),
		alloc.Commands(),
		deployment.Commands(),
		eval.Commands(),
		hclfmt.Commands(),
		job.Commands(),
		migrate.Commands(stopLocalTasks),
		namespace.Commands(),
		node.Commands(),
		operator.Commands(),
		scaling.Commands(),
		service.Commands(),
		tls.Commands(),
		variable.Commands(),
		volume.Commands(),
	)
}
