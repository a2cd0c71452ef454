// Package stored tests that this build takes over what earlier ones left: their
// files, and their running tasks. See docs/internals/releasing.md.
package stored

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.MainWithRelease(m) }

// The files of a set.
const (
	serverFile   = "server.tar.gz"
	clientFile   = "client.tar.gz"
	snapshotFile = "backup.snap"
	factsFile    = "facts.json"
)

// facts are what a set's cluster chose at random, and its tests must know.
type facts struct {
	Build  string
	NodeID string
	// RoleToken may read the variables of the namespace "team", and Identity is of the job "web".
	RoleToken, RevokedToken, Identity string
	LockID                            string
	// Allocs has the IDs of some jobs' last allocations.
	Allocs map[string]string
}

// A set is a directory in testdata.
type set struct {
	dir string
	facts
}

func (s set) file(name string) string { return filepath.Join(s.dir, name) }

func sets(t *testing.T) (all []set) {
	root, err := filepath.Abs("testdata")
	must.NoError(t, err)
	entries, err := os.ReadDir(root)
	must.NoError(t, err)
	for _, entry := range entries {
		s := set{dir: filepath.Join(root, entry.Name())}
		text, err := os.ReadFile(s.file(factsFile))
		must.NoError(t, err)
		must.NoError(t, json.Unmarshal(text, &s.facts))
		all = append(all, s)
	}
	must.SliceNotEmpty(t, all)
	return all
}

func onEachSet(t *testing.T, test func(*testing.T, set)) {
	t.Parallel()
	for _, s := range sets(t) {
		t.Run(filepath.Base(s.dir), func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// home is where each agent sees its own directory. Records hold absolute paths, which
// must be valid on every machine and tell of none.
const home = "/run/drover"

// launcher gives an agent its home and a host name, in namespaces of its own. An
// ordinary user has the capabilities for that only until the agent starts.
const launcher = `#!/bin/sh
[ "$1" = agent ] || exec %[1]q "$@"
[ "$(id -u)" = 0 ] || { own='--map-current-user --keep-caps'; drop='setpriv --ambient-caps=-all'; }
exec unshare $own --mount --uts sh -ec 'mount -t tmpfs tmpfs /run; mkdir %[2]s; mount --rbind "$HOME" %[2]s; hostname fixture; exec "$@"' \
	sh $drop %[1]q "$@"
`

// timeless keeps a server from collecting or rotating anything, however old a set is.
const timeless = `
acl { token_max_expiration_ttl = "1000000h" }
server {
  job_gc_threshold            = "1000000h"
  node_gc_threshold           = "1000000h"
  eval_gc_threshold           = "1000000h"
  batch_eval_gc_threshold     = "1000000h"
  deployment_gc_threshold     = "1000000h"
  acl_token_gc_threshold      = "1000000h"
  root_key_rotation_threshold = "1000000h"
}`

// cluster is a server and a client with ACLs, neither of them started.
type cluster struct {
	*harness.Cluster
	t              *testing.T
	server, client *harness.Agent
}

func newCluster(t *testing.T) cluster {
	for _, program := range []string{"unshare", "setpriv", "hostname"} {
		harness.RequireProgram(t, program)
	}
	c := harness.New(t, harness.Layout{
		Servers: 1, Clients: 1, ACLs: true,
		Config:       fmt.Sprintf("data_dir = %q\n", home+"/data"),
		ServerConfig: timeless,
	})
	c.Binary = c.File("launcher", fmt.Sprintf(launcher, c.Binary, home))
	must.NoError(t, os.Chmod(c.Binary, 0o755))
	return cluster{c, t, c.Agent("server1"), c.Agent("client1")}
}

func (c cluster) startServer() {
	c.server.Start()
	c.Await("the server to lead", func() bool {
		leader, _ := c.API().Status().Leader()
		return leader != ""
	})
}

func (c cluster) bootstrapACLs() {
	_, _, err := c.API().ACLTokens().BootstrapOpts(harness.ManagementToken, nil)
	must.NoError(c.t, err)
}

// installPlugin puts the CSI plugin where the client's jobs name it.
func (c cluster) installPlugin() *harness.CSI {
	storage := c.CSI()
	must.NoError(c.t, os.Link(storage.Program, filepath.Join(c.client.Dir, "csiplugin")))
	storage.Dir = filepath.Join(c.client.Dir, "storage")
	must.NoError(c.t, os.MkdirAll(storage.Dir, 0o755))
	return storage
}
