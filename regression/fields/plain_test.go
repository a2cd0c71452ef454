package fields

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// node is the config of a client that proofs can tell from the others.
func node(datacenter, rack, row string) string {
	return fmt.Sprintf("datacenter = %q\n", datacenter) + block("client",
		block("meta", fmt.Sprintf("rack = %q", rack), fmt.Sprintf("row = %q", row)),
		block(fmt.Sprintf("host_network %q", "net-"+rack), `interface = "lo"`))
}

// These need no peer and no root.
func TestPlainFields(t *testing.T) {
	t.Parallel()
	w := &world{Cluster: harness.Start(t, harness.Layout{Servers: 1, ClientConfig: roomy})}
	w.AddClient(node("dc1", "a", "b"))
	w.AddClient(node("dc2", "b", "a"))
	w.AddClient(`client { node_pool = "spare" }`)
	_, err := w.API().Namespaces().Register(&api.Namespace{Name: "other"}, nil)
	must.NoError(t, err)

	noon := time.Now().UTC().Add(12 * time.Hour).Hour()
	w.names = append(serveArtifacts(t), "@ANTIPODAL_HOURS", fmt.Sprintf("%d,%d", noon, (noon+1)%24))
	w.serveChecks(t, w.keepRequest)
	// The slowest come first.
	w.prove(t, slices.Concat(policyProofs, templateProofs, serviceProofs, identityProofs, jobProofs, placementProofs, taskProofs, artifactProofs))
}
