package objects

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func readsBack[T any](t *testing.T, parse func(string, []byte) (*T, error), want *T, hcl string) {
	t.Helper()
	printed, err := json.Marshal(want)
	must.NoError(t, err)
	for _, src := range []string{hcl, string(printed)} {
		got, err := parse("f", []byte(src))
		must.NoError(t, err)
		must.Eq(t, want, got)
	}
}

func TestSpecsReadAsHCLAndAsTheAPIPrintsThem(t *testing.T) {
	readsBack(t, ParseNamespace, &api.Namespace{
		Name: "web", Description: "d", Meta: map[string]string{"a": "1", "B.c": "x"},
		Capabilities: &api.NamespaceCapabilities{EnabledTaskDrivers: []string{"a", "b"}, DisabledNetworkModes: []string{"bridge"}},
	}, "\ufeff"+`name = "web"`+"\r\n"+`description = "d"
		capabilities {
			enabled_task_drivers = ["a", "b"]
			disabled_network_modes = ["bridge"]
		}
		meta { a = 1, "B.c" = "x" }`)
	readsBack(t, ParseNodePool, &api.NodePool{
		Name: "gpu", Meta: map[string]string{"a": "b"}, NodeIdentityTTL: 2 * time.Hour,
		SchedulerConfiguration: &api.NodePoolSchedulerConfiguration{SchedulerAlgorithm: "spread", MemoryOversubscriptionEnabled: new(false)},
	}, `node_pool "gpu" {
		node_identity_ttl = 7200000000000
		meta { a = "b" }
		scheduler_config {
			scheduler_algorithm = "spread"
			memory_oversubscription_enabled = false
		}
	}`)
}

func TestSpecProblems(t *testing.T) {
	for src, want := range map[string]string{
		"": "f: the file gives no name",
		"name = \"a\"\ncapabilities {\nenabled_drivers = []\n}": "f:3: capabilities.enabled_drivers: unknown key",
		"{\"Name\": \"a\",\n\"Remarks\": \"\"}":                 "f:2: Remarks: unknown key",
		"name = \"a\"\nvault {}":                                "f:2: vault: is a feature of upstream's enterprise",
	} {
		_, err := ParseNamespace("f", []byte(src))
		must.ErrorContains(t, err, want)
	}
	for src, want := range map[string]string{
		"node_pool \"a\" {}\nnode_pool \"b\" {}":       "f:2: node_pool.b: a file holds one node pool",
		"node_pool \"a\" {\nnode_identity_ttl = 60\n}": "f:2: node_pool.a.node_identity_ttl: must be a duration",
		"node_pool {\ndescription = \"d\"\n}":          "needs a name",
	} {
		_, err := ParseNodePool("f", []byte(src))
		must.ErrorContains(t, err, want)
	}
}
