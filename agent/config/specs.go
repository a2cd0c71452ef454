package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Namespace and node pool files have the agent's syntax and messages. Every key
// has two spellings: HCL's, and the API's, which the commands print as JSON.

// ParseNamespace reads the file of "namespace apply".
func ParseNamespace(file string, src []byte) (*api.Namespace, error) {
	n := &api.Namespace{Meta: map[string]string{}}
	can := &api.NamespaceCapabilities{}
	declared := objectKeys(&n.Name, &n.Description, n.Meta)
	declared["quota"] = override(&n.Quota, text)
	declared["capabilities"] = after(func() { n.Capabilities = can }, block(spelledBothWays(keys{
		"enabled_task_drivers":   appended(&can.EnabledTaskDrivers, line),
		"disabled_task_drivers":  appended(&can.DisabledTaskDrivers, line),
		"enabled_network_modes":  appended(&can.EnabledNetworkModes, line),
		"disabled_network_modes": appended(&can.DisabledNetworkModes, line),
	})))
	for _, name := range []string{"node_pool_config", "nodepoolconfiguration", "vault", "vaultconfiguration", "consul", "consulconfiguration"} {
		declared[name] = func(l *loader, path string, values []node) {
			l.fail(values[0].at, path, "is a feature of upstream's enterprise edition, which Drover does not have")
		}
	}
	return n, parseSpec(file, src, &n.Name, declared)
}

// ParseNodePool reads the file of "node pool apply".
func ParseNodePool(file string, src []byte) (*api.NodePool, error) {
	pool := &api.NodePool{Meta: map[string]string{}}
	scheduler := &api.NodePoolSchedulerConfiguration{}
	declared := objectKeys(&pool.Name, &pool.Description, pool.Meta)
	declared["node_identity_ttl"] = override(&pool.NodeIdentityTTL, durationOrNanoseconds)
	declared["scheduler_config"] = after(func() { pool.SchedulerConfiguration = scheduler }, block(spelledBothWays(keys{
		"scheduler_algorithm": override(&scheduler.SchedulerAlgorithm, oneOf(api.SchedulerAlgorithmBinpack, api.SchedulerAlgorithmSpread)),
		"memory_oversubscription_enabled": scalar(boolean, func(_ *loader, _ string, _ node, enabled bool) {
			scheduler.MemoryOversubscriptionEnabled = &enabled
		}),
	})))
	declared["schedulerconfiguration"] = declared["scheduler_config"]
	contents := block(spelledBothWays(declared))

	declared["node_pool"] = labelled(func(name string) key {
		return func(l *loader, path string, values []node) {
			if pool.Name != "" {
				l.fail(values[0].at, path, "a file holds one node pool, and this one has %s already", quote(pool.Name))
			}
			pool.Name = name
			contents(l, path, values)
		}
	})
	return pool, parseSpec(file, src, &pool.Name, declared)
}

func objectKeys(name, description *string, meta map[string]string) keys {
	setByServers := checked(text)
	return keys{
		"name":        override(name, line),
		"description": override(description, text),
		"meta":        mapping(meta, func(_, _ string) error { return nil }),
		"createindex": setByServers,
		"modifyindex": setByServers,
		"hash":        setByServers,
	}
}

func spelledBothWays(declared keys) keys {
	both := keys{}
	for name, k := range declared {
		both[name], both[strings.ReplaceAll(name, "_", "")] = k, k
	}
	return both
}

func durationOrNanoseconds(s string) (time.Duration, error) {
	if strings.Trim(s, "0123456789") == "" && len(s) > len("1000000000") {
		s += "ns"
	}
	return duration(s)
}

func parseSpec(file string, src []byte, name *string, declared keys) error {
	tree, err := parse(file, src)
	if err != nil {
		return err
	}
	l := &loader{origin: map[string]place{}}
	block(spelledBothWays(declared))(l, "", []node{tree})
	if l.ok() && *name == "" {
		return fmt.Errorf("%s: the file gives no name", file)
	}
	return errors.Join(l.errs...)
}
