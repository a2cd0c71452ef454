package command

import (
	"encoding/json"
	"net/url"
)

var _ = register[allocExec](&command{
	name:     "alloc exec",
	aliases:  []string{"exec"},
	args:     "<allocation> <command>...",
	synopsis: "Run a command beside a running task",
	help: `The command gets the task's user, environment and isolation, and its exit code becomes this one's.
		Options go before the allocation: all that follows it is passed on as it is.`,
	complete: completeAllocOrJob,
	verbatim: true,
})

type allocExec struct {
	target   allocTarget
	terminal terminalFlags
}

func (o *allocExec) flags(f *flagSet) {
	f.string(&o.target.task, "task=<name>", "The task. It can be left out if the allocation has only one.")
	o.target.jobFlags(f)
	o.terminal.flags(f)
}

func (o *allocExec) run(c *call, args []string) error {
	words := args[1:]
	if words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return usagef("A command is required")
	}
	if err := o.terminal.check(c); err != nil {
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
	return o.terminal.attach(c, "/v1/client/allocation/"+alloc.ID+"/exec",
		url.Values{"namespace": {alloc.Namespace}, "task": {task}, "command": {string(command)}})
}
