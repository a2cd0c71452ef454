package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

const defaultDrainDeadline = time.Hour

var _ = register[nodeDrain](&command{
	name:     "node drain",
	aliases:  []string{"node-drain"},
	args:     "[<node>]",
	synopsis: "Move a node's allocations elsewhere, or cancel that",
	help: `A drain makes the node ineligible and empties it in waves: first service and batch
		jobs, then system jobs. Services move at the pace of their migrate blocks, and batch
		jobs may finish. The deadline ends the pacing, but never changes the order or shortens
		a kill_timeout.

		The command returns when the last allocation is released. It exits 1 if the drain
		is cancelled first.`,
	complete: completeIDs(contexts.Nodes),
})

type nodeDrain struct {
	nodeSwitch
	monitor, detach, yes         bool
	force, noDeadline            bool
	ignoreSystem, keepIneligible bool
	deadline                     time.Duration
	message                      string
	meta                         []string
}

func (o *nodeDrain) flags(f *flagSet) {
	o.nodeSwitch.flags(f, "Start a drain, or change the one that is running.", "Cancel the drain, and make the node eligible.")
	f.bool(&o.monitor, "monitor", "Only follow the drain that is running.")
	f.bool(&o.detach, "detach", "Return once the drain has started.")
	o.deadline = defaultDrainDeadline
	f.duration(&o.deadline, "deadline=<duration>", "After this long, stop what is left without pacing. Default: 1h.")
	f.bool(&o.force, "force", "Stop allocations without pacing from the start.")
	f.bool(&o.noDeadline, "no-deadline", "Keep the pace however long it takes.")
	f.bool(&o.ignoreSystem, "ignore-system", "Leave system jobs running.")
	f.bool(&o.keepIneligible, "keep-ineligible", "With -disable, leave the node ineligible.")
	f.string(&o.message, "m=<message>", "Store a message with the drain.")
	f.strings(&o.meta, "meta=<key>=<value>", "Store a key and value with the drain. May be repeated.")
	f.bool(&o.yes, "yes", "Do not ask before acting on a node that was given by a prefix.")
}

func (o *nodeDrain) check(f *flagSet) error {
	deadline := f.given("deadline")
	strategy := deadline || o.force || o.noDeadline || o.ignoreSystem
	switch {
	case o.monitor && (o.enable || o.disable):
		return usagef("The -monitor flag cannot be used with the '-enable' or '-disable' flags")
	case o.monitor && (strategy || o.detach || o.keepIneligible || o.message != "" || len(o.meta) > 0):
		return usagef("The -monitor flag only follows a drain, so it cannot be used with flags that change one")
	case !o.monitor && o.enable == o.disable:
		return usagef("Either the '-enable' or '-disable' flag must be set, unless using '-monitor'")
	case o.disable && strategy:
		return usagef("-disable can't be combined with flags configuring drain strategy")
	case deadline && (o.force || o.noDeadline):
		return usagef("-deadline can't be combined with -force or -no-deadline")
	case o.force && o.noDeadline:
		return usagef("-force and -no-deadline are mutually exclusive")
	case o.deadline == 0:
		return failf("A positive drain duration must be given")
	}
	return nil
}

func (o *nodeDrain) run(c *call, args []string) error {
	if err := o.check(c.flags); err != nil {
		return err
	}
	node, err := o.node(c, args)
	if err != nil {
		return err
	}
	if o.monitor {
		if node.DrainStrategy == nil {
			c.warnf("No drain strategy set")
			return nil
		}
		return c.followDrain(node.ID, node.DrainStrategy.DrainSpec, "is draining")
	}
	if !o.yes && !o.self && !strings.EqualFold(args[0], node.ID) {
		question := fmt.Sprintf("Are you sure you want to %s drain mode for node %q?", o.verb(), node.ID)
		if yes, err := c.confirm(question, "drain toggle"); !yes {
			return err
		}
	}

	options := o.options()
	if _, err := c.client.Nodes().UpdateDrainOpts(node.ID, options, c.write("")); err != nil {
		return failf("Error updating drain specification: %w", err)
	}
	switch {
	case o.disable:
		c.printf("Node %q drain strategy unset", node.ID)
	case o.detach:
		c.printf("Node %q drain strategy set", node.ID)
	default:
		return c.followDrain(node.ID, *options.DrainSpec, "drain strategy set")
	}
	return nil
}

func (o *nodeDrain) verb() string {
	if o.enable {
		return "enable"
	}
	return "disable"
}

func (o *nodeDrain) options() *api.DrainOptions {
	options := &api.DrainOptions{Meta: map[string]string{}, MarkEligible: o.disable && !o.keepIneligible}
	messageKey := "cancel_message"
	if o.enable {
		messageKey = "message"
		options.DrainSpec = &api.DrainSpec{Deadline: o.deadline, IgnoreSystemJobs: o.ignoreSystem}
		if o.force {
			options.DrainSpec.Deadline = -time.Second
		} else if o.noDeadline {
			options.DrainSpec.Deadline = 0
		}
	}
	if o.message != "" {
		options.Meta[messageKey] = o.message
	}
	for _, pair := range o.meta {
		key, value, _ := strings.Cut(pair, "=")
		options.Meta[key] = value
	}
	return options
}
