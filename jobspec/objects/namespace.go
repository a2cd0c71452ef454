package objects

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// ParseNamespace reads the file of "namespace apply".
func ParseNamespace(file string, src []byte) (*api.Namespace, error) {
	n := &api.Namespace{Meta: map[string]string{}}
	can := &api.NamespaceCapabilities{}
	declared := commonKeys(&n.Name, &n.Description, n.Meta)
	declared["quota"] = schema.Override(&n.Quota, schema.Text)
	declared["capabilities"] = schema.OnPresent(func() { n.Capabilities = can }, schema.Block(withAPINames(schema.Keys{
		"enabled_task_drivers":   schema.Append(&can.EnabledTaskDrivers, schema.Line),
		"disabled_task_drivers":  schema.Append(&can.DisabledTaskDrivers, schema.Line),
		"enabled_network_modes":  schema.Append(&can.EnabledNetworkModes, schema.Line),
		"disabled_network_modes": schema.Append(&can.DisabledNetworkModes, schema.Line),
	})))
	for _, name := range []string{"node_pool_config", "nodepoolconfiguration", "vault", "vaultconfiguration", "consul", "consulconfiguration"} {
		declared[name] = func(d *schema.Decoder, path string, values []hcltree.Node) {
			d.FailAt(values[0].Pos, path, "is a feature of upstream's enterprise edition, which Drover does not have")
		}
	}
	return n, decodeNamed(file, src, &n.Name, declared)
}
