// Package identity tests variables, root keys and workload identities on real agents.
package identity

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func put(t *testing.T, c *harness.Cluster, path, value string) *api.Variable {
	t.Helper()
	v, _, err := c.API().Variables().Create(&api.Variable{Path: path, Items: api.VariableItems{"k": value}}, nil)
	must.NoError(t, err)
	return v
}

// keysIn lists the IDs of the root keys that are in a state.
func keysIn(t *testing.T, c *harness.Cluster, state api.RootKeyState) (ids []string) {
	t.Helper()
	keys, _, err := c.API().Keyring().List(nil)
	must.NoError(t, err)
	for _, key := range keys {
		if key.State == state {
			ids = append(ids, key.KeyID)
		}
	}
	return ids
}

func awaitKey(t *testing.T, c *harness.Cluster, id string, state api.RootKeyState) {
	t.Helper()
	c.Await("a key to be "+string(state), func() bool { return slices.Contains(keysIn(t, c, state), id) })
}

func mustFail(t *testing.T, result harness.Result, text string) {
	t.Helper()
	must.Eq(t, 1, result.Code, must.Sprint(result))
	must.StrContains(t, result.Stderr, text)
}
