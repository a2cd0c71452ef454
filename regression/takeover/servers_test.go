//go:build regression

package takeover

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestOneServer(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, ACLs: true})
	c.Await("keys", func() bool {
		_, _, err := c.API().Variables().Create(&api.Variable{Path: "a", Items: api.VariableItems{"k": "v"}}, nil)
		return err == nil
	})
	c.takeOverAll()
	_, _, err := c.API().Variables().Read("a", nil)
	must.NoError(t, err)
	c.Server().Restart()
	c.AwaitReady()
	_, _, err = c.API().Variables().Read("a", nil)
	must.NoError(t, err)
	t.Log(c.Server().Log())
}
