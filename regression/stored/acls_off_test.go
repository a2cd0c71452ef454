package stored

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// The first release let a cluster turn ACLs off by its files alone. Its operator may have no token left.
func TestAClusterThatHadTurnedACLsOffIsShownTheWayOn(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1})
	server := c.Server()
	server.AddConfig("acl { enabled = true }")
	server.Binary = harness.Release(t)
	server.Start()
	c.Leader()
	c.MustRun("acl", "bootstrap")
	server.Stop()

	files, err := filepath.Glob(filepath.Join(server.Dir, "config*.hcl"))
	must.NoError(t, err)
	must.NoError(t, os.Truncate(files[len(files)-1], 0))
	server.Binary = c.Binary
	server.Start()
	c.Leader()
	must.StrContains(t, c.Run("job", "status").Stderr, `run "nomad acl disable"`)

	reset := regexp.MustCompile(`reset index: (\d+)`).FindStringSubmatch(c.Run("acl", "bootstrap").Stderr)
	must.Len(t, 2, reset)
	c.File(server.Name+"/data/server/acl-bootstrap-reset", reset[1])
	token, _, err := c.API().ACLTokens().Bootstrap(nil)
	must.NoError(t, err)
	c.MustRun("acl", "disable", "-token="+token.SecretID)
	c.MustRun("job", "status")
	server.Restart()
	c.Leader()
	c.MustRun("job", "status")
}
