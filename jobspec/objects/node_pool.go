package objects

import (
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// ParseNodePool reads the file of "node pool apply".
func ParseNodePool(file string, src []byte) (*api.NodePool, error) {
	pool := &api.NodePool{Meta: map[string]string{}}
	scheduler := &api.NodePoolSchedulerConfiguration{}
	declared := commonKeys(&pool.Name, &pool.Description, pool.Meta)
	declared["node_identity_ttl"] = schema.Override(&pool.NodeIdentityTTL, durationOrNanoseconds)
	declared["scheduler_config"] = schema.OnPresent(func() { pool.SchedulerConfiguration = scheduler }, schema.Block(withAPINames(schema.Keys{
		"scheduler_algorithm": schema.Override(&scheduler.SchedulerAlgorithm, schema.OneOf(api.SchedulerAlgorithmBinpack, api.SchedulerAlgorithmSpread)),
		"memory_oversubscription_enabled": schema.Scalar(schema.Bool, func(_ *schema.Decoder, _ string, _ hcltree.Node, enabled bool) {
			scheduler.MemoryOversubscriptionEnabled = &enabled
		}),
	})))
	declared["schedulerconfiguration"] = declared["scheduler_config"]
	contents := schema.Block(withAPINames(declared))

	declared["node_pool"] = schema.Labelled(func(name string) schema.Key {
		return func(d *schema.Decoder, path string, values []hcltree.Node) {
			if pool.Name != "" {
				d.FailAt(values[0].Pos, path, "a file holds one node pool, and this one has %s already", schema.Quote(pool.Name))
			}
			pool.Name = name
			contents(d, path, values)
		}
	})
	return pool, decodeNamed(file, src, &pool.Name, declared)
}

// durationOrNanoseconds also reads the number that the API prints for a duration.
func durationOrNanoseconds(s string) (time.Duration, error) {
	if strings.Trim(s, "0123456789") == "" && len(s) > len("1000000000") {
		s += "ns"
	}
	return schema.Duration(s)
}
