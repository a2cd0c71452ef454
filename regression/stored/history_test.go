package stored

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// A history is the life of the cluster that a new set is taken from. It issues every
// raft command and leaves a row in every table. Nothing that it leaves may be due
// before 2099, or the set would read differently at a later date.
type history struct {
	cluster
	*facts
	storage *harness.CSI
}

func (h *history) play() {
	// A node reports the device that its data is on.
	for _, client := range []string{"client1", "client2", "client3"} {
		data := filepath.Join(h.Dir, client, "data")
		must.NoError(h.t, os.MkdirAll(data, 0o755))
		must.NoError(h.t, exec.Command("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", data).Run())
	}
	h.startServer()
	h.bootstrapACLs()
	h.client.AddConfig(peer.StartConsul(h.t, `node_name = "fixture"`).Config(""))
	h.client.AddConfig(peer.StartVault(h.t).Config())
	h.client.AddConfig(findPeers)
	h.storage = h.installPlugin()
	h.client.Start()
	h.NodeID = h.client.AwaitNode(api.NodeStatusReady).ID

	// What is collected comes first, since "system gc" takes all that has ended.
	h.collectedJob()
	h.settings()
	h.nodes()
	h.acls()
	h.variablesAndKeys()
	h.hostVolumes()
	h.csiVolumes()
	h.service()
	h.otherJobs()
	h.Await("the deployments, which have deadlines, to end", func() bool {
		active, _, err := h.API().Deployments().List(&api.QueryOptions{Filter: `Status == "running"`})
		return err == nil && len(active) == 0
	})
	h.raftSnapshot()
	h.run("var put after-snapshot value=late")
}

const findPeers = `client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" } }`

// run splits a command line at its spaces, and returns what it printed.
func (h *history) run(format string, args ...any) string {
	h.t.Helper()
	return strings.TrimSpace(h.MustRun(strings.Fields(fmt.Sprintf(format, args...))...).Stdout)
}

func (h *history) put(route string, body any) {
	h.t.Helper()
	_, err := h.API().Raw().Write(route, body, nil, nil)
	must.NoError(h.t, err)
}

func (h *history) runJob(name, jobType, group, script, status string) string {
	h.Submit(harness.OneTask(name, jobType, group, harness.ShellTask(script)))
	return h.AwaitAllocs(1, name, status)[0].ID
}

func (h *history) collectedJob() {
	h.runJob("collected", "batch", "", "true", "complete")
	h.run("job stop collected")
	h.Await("the job to be collected", func() bool {
		h.run("system gc")
		return h.Run("job", "status", "collected").Code != 0
	})
}

func (h *history) settings() {
	for _, name := range []string{"team", "deleted"} {
		h.run("namespace apply -description=Équipe %s", name)
		h.put("/v1/node/pools", api.NodePool{Name: name, Meta: map[string]string{"rack": "7"}})
	}
	h.run("namespace delete deleted")
	h.run("node pool delete deleted")
	h.run("operator scheduler set-config -scheduler-algorithm=spread -memory-oversubscription=true")
	h.run("operator autopilot set-config -max-trailing-logs=123")
}

func (h *history) nodes() {
	h.run("node meta apply -node-id %s shelf=top", h.NodeID)
	h.put("/v1/node/"+h.NodeID+"/evaluate", nil)
	h.Await("Consul and Vault to be found", func() bool { return h.hasPeerAttributes(h.NodeID) })

	drained, purged := h.AddClient(""), h.AddClient("")
	drainedID, purgedID := drained.AwaitNode(api.NodeStatusReady).ID, purged.AwaitNode(api.NodeStatusReady).ID
	h.run("node eligibility -disable %s", purgedID)
	h.run("node drain -enable -yes -m maintenance %s", drainedID)
	drained.PowerOff()
	purged.PowerOff()
	drained.AwaitNode(api.NodeStatusDown)
	h.put("/v1/node/"+purgedID+"/purge", nil)
}

func (h *history) acls() {
	var roles []*api.ACLRole
	for _, name := range []string{"readers", "deleted"} {
		h.put("/v1/acl/policy/"+name, api.ACLPolicy{Name: name, Rules: `namespace "team" { variables { path "*" { capabilities = ["read"] } } }`})
		role, _, err := h.API().ACLRoles().Create(&api.ACLRole{Name: name, Policies: []*api.ACLRolePolicyLink{{Name: name}}}, nil)
		must.NoError(h.t, err)
		roles = append(roles, role)
	}
	h.run("acl role delete %s", roles[1].ID)
	h.run("acl policy delete deleted")

	expiry := time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)
	token, _, err := h.API().ACLTokens().Create(&api.ACLToken{Type: "client", Roles: []*api.ACLTokenRoleLink{{Name: "readers"}}, ExpirationTime: &expiry}, nil)
	must.NoError(h.t, err)
	h.run("acl token update -name=renamed %s", token.AccessorID)
	revoked := h.Token("revoked", `node { policy = "read" }`)
	h.run("acl token delete %s", revoked.AccessorID)
	h.RoleToken, h.RevokedToken = token.SecretID, revoked.SecretID

	once, _, err := h.API().ACLTokens().UpsertOneTimeToken(nil)
	must.NoError(h.t, err)
	_, _, err = h.API().ACLTokens().ExchangeOneTimeToken(once.OneTimeSecretID, nil)
	must.NoError(h.t, err)
	h.put("/v1/acl/token/onetime", nil)
}

func (h *history) variablesAndKeys() {
	h.run("var put -namespace=team resealed value=geheim-ß")
	h.run("var put deleted value=x")
	h.run("var purge deleted")
	keys, _, err := h.API().Keyring().List(nil)
	must.NoError(h.t, err)
	h.run("operator root keyring rotate -now -full")
	h.Await("the first key to be removable", func() bool { return h.Run("operator", "root", "keyring", "remove", keys[0].KeyID).Code == 0 })
	h.run("operator root keyring rotate -now")
	h.run("var put nomad/jobs/web value=for-web")

	h.run("var lock released true")
	locked, _, err := h.API().Variables().AcquireLock(&api.Variable{Path: "locked", Lock: &api.VariableLock{TTL: "24h", LockDelay: "1m"}}, nil)
	must.NoError(h.t, err)
	h.LockID = locked.LockID()
}

func (h *history) hostVolumes() {
	for _, name := range []string{"disk", "deleted"} {
		created, _, err := h.API().HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{Name: name, PluginID: "mkdir", NodeID: h.NodeID}}, nil)
		must.NoError(h.t, err)
		if name == "deleted" {
			h.run("volume delete -type host %s", created.Volume.ID)
		}
	}
}

func (h *history) csiVolumes() {
	const mode = "single-node-writer"
	inside := *h.storage
	inside.Dir, inside.Program = home+"/storage", home+"/csiplugin"
	h.Submit(inside.Job(harness.CSISettings{Type: "monolith", Durable: true}, ""))
	inside.AwaitHealthy(1, 1)
	for _, name := range []string{"kept", "deleted"} {
		h.run("volume create %s", h.storage.VolumeFile(name, mode, `secrets { password = "for-storage" }`))
	}

	// An unmount that fails leaves an event on the node.
	h.runJob("careless", "service", harness.CSIVolumeBlock("deleted", mode, ""), "exec sleep 3600", "running")
	h.storage.Break("NodeUnpublishVolume", harness.CSIFault{Code: "Unimplemented"})
	h.run("job stop -purge careless")
	h.storage.Mend("NodeUnpublishVolume")
	h.run("volume detach deleted %s", h.NodeID)
	h.run("volume delete deleted")

	h.Allocs["consumer"] = h.runJob("consumer", "service", harness.CSIVolumeBlock("kept", mode, ""), "exec sleep 3600", "running")
}

const webJob = `job "web" {
  meta { edition = %q }
  update {
    canary       = 1
    health_check = "manual"
  }
  group "web" {
    scaling { max = 3 }
    restart { delay = "10ms" }
    network {
      port "http" {}
    }
    volume "disk" {
      type   = "host"
      source = "disk"
    }
    service {
      name     = "web"
      provider = "nomad"
      port     = "http"
    }
    service {
      name     = "deleted"
      provider = "nomad"
    }
    task "main" {
      %s
      identity { env = true }
      artifact { source = "%s/download" }
      template {
        destination = "local/rendered"
        data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .value }}{{ end }}"
      }
    }
  }
}`

func (h *history) service() {
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "downloaded") }))
	defer files.Close()
	task := harness.ShellTask(`echo "$(cat local/rendered) $(cat local/download)"; exec sleep 3600`)
	for _, edition := range []string{"first", "second"} {
		h.Submit(fmt.Sprintf(webJob, edition, task, files.URL))
		h.Await("an allocation of the "+edition+" edition", func() bool {
			for _, alloc := range h.AwaitAllocs(1, "web", "running") {
				if alloc.ID != h.Allocs["web"] {
					h.Allocs["web"] = alloc.ID
					return true
				}
			}
			return false
		})
		deployment, _, err := h.API().Jobs().LatestDeployment("web", nil)
		must.NoError(h.t, err)
		_, _, err = h.API().Deployments().SetAllocHealth(deployment.ID, []string{h.Allocs["web"]}, nil, nil)
		must.NoError(h.t, err)
		if edition == "second" {
			h.run("deployment promote -detach %s", deployment.ID)
		}
		h.Await("the deployment to succeed", func() bool {
			now, _, err := h.API().Deployments().Info(deployment.ID, nil)
			return err == nil && now.Status == api.DeploymentStatusSuccessful
		})
	}
	h.AwaitAllocs(1, "web", "complete")
	h.Await("the task to print", func() bool { return h.logs(h.Allocs["web"]) == webGreeting })
	h.Identity = h.run("alloc exec -i=false -t=false %s printenv NOMAD_TOKEN", h.Allocs["web"])

	h.run("job tag apply -name=golden -version=0 web")
	h.run("job eval -detach web")
	_, _, err := h.API().Jobs().Stable("web", 0, false, nil)
	must.NoError(h.t, err)
	_, _, err = h.API().Jobs().Scale("web", "web", nil, "only a note", false, nil, nil)
	must.NoError(h.t, err)
	var listed []*api.ServiceRegistration
	h.Await("the service", func() bool {
		listed, _, _ = h.API().Services().Get("deleted", nil)
		return len(listed) == 1
	})
	h.run("service delete deleted %s", listed[0].ID)
}

func (h *history) otherJobs() {
	h.Allocs["done"] = h.runJob("done", "batch", "", "echo once", "complete")
	h.Allocs["failed"] = h.runJob("failed", "batch", "", "exit 3", "failed")

	h.run("alloc stop -detach %s", h.runJob("stopped", "service", "", "exec sleep 3600", "running"))
	h.AwaitAllocs(1, "stopped", "complete")
	h.run("job stop stopped")

	task := "task \"main\" {\n" + harness.ShellTask("true") + "}\n"
	h.Submit("job \"periodic\" {\ntype = \"batch\"\nperiodic { crons = [\"0 0 0 1 1 * 2099\"] }\n" + task + "}")
	h.run("job periodic force periodic")
	h.Submit("job \"dispatched\" {\ntype = \"batch\"\nparameterized { payload = \"required\" }\n" + task + "}")
	h.run("job dispatch dispatched %s", h.File("payload", "cargo"))
	h.Submit("job \"blocked\" {\ntype = \"batch\"\nnamespace = \"team\"\nnode_pool = \"team\"\n" + task + "}")
	h.Await("the children to end", func() bool {
		ended, _, err := h.API().Allocations().List(&api.QueryOptions{Filter: `JobID matches "/" and ClientStatus == "complete"`})
		return err == nil && len(ended) == 2
	})
}

// raftSnapshot has the server take a snapshot of its own, and then no other.
func (h *history) raftSnapshot() {
	h.server.AddConfig("server {\nraft_snapshot_threshold = 1\nraft_snapshot_interval = \"1s\"\n}")
	h.server.Restart()
	h.Await("a snapshot", func() bool {
		taken, _ := os.ReadDir(filepath.Join(h.server.DataDir(), raftSnapshots))
		return len(taken) > 0 && !strings.HasSuffix(taken[len(taken)-1].Name(), ".tmp")
	})
	h.server.AddConfig(`server { raft_snapshot_interval = "1h" }`)
	h.server.Kill()
	h.startServer()
}
