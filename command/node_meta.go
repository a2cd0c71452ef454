package command

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("node meta", "Read and change a node's metadata")

// metaNode is the -node-id flag.
type metaNode struct{ prefix string }

func (n *metaNode) flags(f *flagSet) {
	f.string(&n.prefix, "node-id=<node>", "The node. Default: the one that the agent itself runs.").completes(completeIDs(contexts.Nodes))
}

// id is empty for the agent's own node.
func (n *metaNode) id(c *call) (string, error) {
	if n.prefix == "" {
		return "", nil
	}
	node, err := c.findNode(n.prefix)
	return deref(node).ID, err
}

var _ = register[nodeMetaApply](&command{
	name:     "node meta apply",
	args:     "[<key>=<value>...]",
	synopsis: "Set or remove metadata of a running node",
	help:     "The changes lie over the metadata in the client's configuration, and outlast a restart.",
})

type nodeMetaApply struct {
	node  metaNode
	unset []string
}

func (o *nodeMetaApply) flags(f *flagSet) {
	o.node.flags(f)
	f.strings(&o.unset, "unset=<key>,...", "Remove these keys.")
}

func (o *nodeMetaApply) run(c *call, args []string) error {
	changes := map[string]*string{}
	for key := range strings.SplitSeq(strings.Join(o.unset, ","), ",") {
		if key = strings.TrimSpace(key); key != "" {
			changes[key] = nil
		}
	}
	for _, pair := range args {
		key, value, _ := strings.Cut(pair, "=")
		if earlier, given := changes[key]; given && earlier == nil {
			return usagef("The key %q is both set and unset", key)
		}
		changes[key] = &value
	}
	if len(changes) == 0 {
		return failf("Must specify -unset or at least 1 key=value pair")
	}
	id, err := o.node.id(c)
	if err != nil {
		return err
	}
	if _, err := c.client.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: id, Meta: changes}, c.query("")); err != nil {
		return failf("Error applying dynamic node metadata: %w", err)
	}
	return nil
}

var _ = register[nodeMetaRead](&command{
	name:     "node meta read",
	synopsis: "Show a node's metadata, and where it comes from",
	help:     `Static metadata is from the client's configuration, and dynamic metadata from "node meta apply".`,
})

type nodeMetaRead struct {
	node metaNode
	data dataFlags
}

func (o *nodeMetaRead) flags(f *flagSet) {
	o.node.flags(f)
	o.data.flags(f)
}

func (o *nodeMetaRead) run(c *call, _ []string) error {
	id, err := o.node.id(c)
	if err != nil {
		return err
	}
	meta, err := c.client.Nodes().Meta().Read(id, c.query(""))
	if err != nil {
		return failf("Error reading dynamic node metadata: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, meta)
	}
	dynamic := map[string]string{}
	for key, value := range meta.Dynamic {
		dynamic[key] = "<unset>"
		if value != nil {
			dynamic[key] = *value
		}
	}
	c.println(c.paint(bold, "All Meta") + "\n" + metaText(meta.Meta))
	c.section("Dynamic Meta", metaText(dynamic))
	c.section("Static Meta", metaText(meta.Static))
	return nil
}

func metaText(meta map[string]string) string {
	var pairs format.Pairs
	for key, value := range sorted(meta) {
		pairs.Add(key, value)
	}
	return pairs.String()
}
