package node

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
)

const defaultDrainDeadline = time.Hour

var nodeDrainCommand = &cli.Command{
	Name:     "node drain",
	Aliases:  []string{"node-drain"},
	Args:     "[<node>]",
	Synopsis: "Move a node's allocations elsewhere, or cancel that",
	Help: `A drain makes the node ineligible and empties it in waves: first service and batch
		jobs, then system jobs. Services move at the pace of their migrate blocks, and batch
		jobs may finish. The deadline ends the pacing, but never changes the order or shortens
		a kill_timeout.

		The command returns when the last allocation is released. It exits 1 if the drain
		is cancelled first.`,
	Complete: cli.CompleteIDs(contexts.Nodes),
	New:      func() cli.Runner { return new(nodeDrain) },
}

type nodeDrain struct {
	toggleFlags
	monitor, detach, yes         bool
	force, noDeadline            bool
	ignoreSystem, keepIneligible bool
	deadline                     time.Duration
	message                      string
	meta                         []string
}

func (o *nodeDrain) Flags(f *cli.FlagSet) {
	o.toggleFlags.Flags(f, "Start a drain, or change the one that is running.", "Cancel the drain, and make the node eligible.")
	f.Bool(&o.monitor, "monitor", "Only follow the drain that is running.")
	f.Bool(&o.detach, "detach", "Return once the drain has started.")
	o.deadline = defaultDrainDeadline
	f.Duration(&o.deadline, "deadline=<duration>", "After this long, stop what is left without pacing. Default: 1h.")
	f.Bool(&o.force, "force", "Stop allocations without pacing from the start.")
	f.Bool(&o.noDeadline, "no-deadline", "Keep the pace however long it takes.")
	f.Bool(&o.ignoreSystem, "ignore-system", "Leave system jobs running.")
	f.Bool(&o.keepIneligible, "keep-ineligible", "With -disable, leave the node ineligible.")
	f.String(&o.message, "m=<message>", "Store a message with the drain.")
	f.Strings(&o.meta, "meta=<key>=<value>", "Store a key and value with the drain. May be repeated.")
	f.Bool(&o.yes, "yes", "Do not ask before acting on a node that was given by a prefix.")
}

func (o *nodeDrain) check(f *cli.FlagSet) error {
	deadline := f.Given("deadline")
	strategy := deadline || o.force || o.noDeadline || o.ignoreSystem
	switch {
	case o.monitor && (o.enable || o.disable):
		return cli.Usagef("The -monitor flag cannot be used with the '-enable' or '-disable' flags")
	case o.monitor && (strategy || o.detach || o.keepIneligible || o.message != "" || len(o.meta) > 0):
		return cli.Usagef("The -monitor flag only follows a drain, so it cannot be used with flags that change one")
	case !o.monitor && o.enable == o.disable:
		return cli.Usagef("Either the '-enable' or '-disable' flag must be set, unless using '-monitor'")
	case o.disable && strategy:
		return cli.Usagef("-disable can't be combined with flags configuring drain strategy")
	case deadline && (o.force || o.noDeadline):
		return cli.Usagef("-deadline can't be combined with -force or -no-deadline")
	case o.force && o.noDeadline:
		return cli.Usagef("-force and -no-deadline are mutually exclusive")
	case o.deadline == 0:
		return cli.Failf("A positive drain duration must be given")
	}
	return nil
}

func (o *nodeDrain) Run(c *cli.Call, args []string) error {
	if err := o.check(c.Flags); err != nil {
		return err
	}
	node, err := o.node(c, args)
	if err != nil {
		return err
	}
	if o.monitor {
		if node.DrainStrategy == nil {
			c.Warnf("No drain strategy set")
			return nil
		}
		return followDrain(c, node.ID, node.DrainStrategy.DrainSpec, "is draining")
	}
	if !o.yes && !o.self && !strings.EqualFold(args[0], node.ID) {
		question := fmt.Sprintf("Are you sure you want to %s drain mode for node %q?", o.verb(), node.ID)
		if yes, err := c.Confirm(question, "drain toggle"); !yes {
			return err
		}
	}

	options := o.options()
	if _, err := c.Client.Nodes().UpdateDrainOpts(node.ID, options, c.Write("")); err != nil {
		return cli.Failf("Error updating drain specification: %w", err)
	}
	switch {
	case o.disable:
		c.Printf("Node %q drain strategy unset", node.ID)
	case o.detach:
		c.Printf("Node %q drain strategy set", node.ID)
	default:
		return followDrain(c, node.ID, *options.DrainSpec, "drain strategy set")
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
