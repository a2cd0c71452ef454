package node

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

// metaNode is the -node-id flag.
type metaNode struct{ prefix string }

func (n *metaNode) Flags(f *cli.FlagSet) {
	f.String(&n.prefix, "node-id=<node>", "The node. Default: the one that the agent itself runs.").Completes(cli.CompleteIDs(contexts.Nodes))
}

// id is empty for the agent's own node.
func (n *metaNode) id(c *cli.Call) (string, error) {
	if n.prefix == "" {
		return "", nil
	}
	node, err := lookup.Node(c, n.prefix)
	return ptr.Deref(node).ID, err
}

var nodeMetaApplyCommand = &cli.Command{
	Name:     "node meta apply",
	Args:     "[<key>=<value>...]",
	Synopsis: "Set or remove metadata of a running node",
	Help:     "The changes lie over the metadata in the client's configuration, and outlast a restart.",
	New:      func() cli.Runner { return new(nodeMetaApply) },
}

type nodeMetaApply struct {
	node  metaNode
	unset []string
}

func (o *nodeMetaApply) Flags(f *cli.FlagSet) {
	o.node.Flags(f)
	f.Strings(&o.unset, "unset=<key>,...", "Remove these keys.")
}

func (o *nodeMetaApply) Run(c *cli.Call, args []string) error {
	changes := map[string]*string{}
	for key := range strings.SplitSeq(strings.Join(o.unset, ","), ",") {
		if key = strings.TrimSpace(key); key != "" {
			changes[key] = nil
		}
	}
	for _, pair := range args {
		key, value, _ := strings.Cut(pair, "=")
		if earlier, given := changes[key]; given && earlier == nil {
			return cli.Usagef("The key %q is both set and unset", key)
		}
		changes[key] = &value
	}
	if len(changes) == 0 {
		return cli.Failf("Must specify -unset or at least 1 key=value pair")
	}
	id, err := o.node.id(c)
	if err != nil {
		return err
	}
	if _, err := c.Client.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: id, Meta: changes}, c.Query("")); err != nil {
		return cli.Failf("Error applying dynamic node metadata: %w", err)
	}
	return nil
}

var nodeMetaReadCommand = &cli.Command{
	Name:     "node meta read",
	Synopsis: "Show a node's metadata, and where it comes from",
	Help:     `Static metadata is from the client's configuration, and dynamic metadata from "node meta apply".`,
	New:      func() cli.Runner { return new(nodeMetaRead) },
}

type nodeMetaRead struct {
	node metaNode
	data cli.DataFlags
}

func (o *nodeMetaRead) Flags(f *cli.FlagSet) {
	o.node.Flags(f)
	o.data.Flags(f)
}

func (o *nodeMetaRead) Run(c *cli.Call, _ []string) error {
	id, err := o.node.id(c)
	if err != nil {
		return err
	}
	meta, err := c.Client.Nodes().Meta().Read(id, c.Query(""))
	if err != nil {
		return cli.Failf("Error reading dynamic node metadata: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, meta)
	}
	dynamic := map[string]string{}
	for key, value := range meta.Dynamic {
		dynamic[key] = "<unset>"
		if value != nil {
			dynamic[key] = *value
		}
	}
	c.Println(c.Paint(cli.Bold, "All Meta") + "\n" + format.PairsOf(meta.Meta).String())
	c.Section("Dynamic Meta", format.PairsOf(dynamic).String())
	c.Section("Static Meta", format.PairsOf(meta.Static).String())
	return nil
}
