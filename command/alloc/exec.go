package alloc

import (
	"encoding/json"
	"net/url"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/console"
)

var allocExecCommand = &cli.Command{
	Name:     "alloc exec",
	Aliases:  []string{"exec"},
	Args:     "<allocation> <command>...",
	Synopsis: "Run a command beside a running task",
	Help: `The command gets the task's user, environment and isolation, and its exit code becomes this one's.
		Options go before the allocation: all that follows it is passed on as it is.`,
	Complete:    completeAllocOrJob,
	PassThrough: true,
	New:         func() cli.Runner { return new(allocExec) },
}

type allocExec struct {
	target   allocTarget
	terminal console.Options
}

func (o *allocExec) Flags(f *cli.FlagSet) {
	f.String(&o.target.task, "task=<name>", "The task. It can be left out if the allocation has only one.")
	o.target.jobFlags(f)
	o.terminal.Flags(f)
}

func (o *allocExec) Run(c *cli.Call, args []string) error {
	words := args[1:]
	if words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return cli.Usagef("A command is required")
	}
	if err := o.terminal.Check(c); err != nil {
		return err
	}
	alloc, task, err := o.target.findTask(c, args[:1])
	if err != nil {
		return err
	}
	command, err := json.Marshal(words)
	if err != nil {
		return err
	}
	return o.terminal.Attach(c, "/v1/client/allocation/"+alloc.ID+"/exec",
		url.Values{"namespace": {alloc.Namespace}, "task": {task}, "command": {string(command)}})
}
