//go:build regression

package takeover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// One allocation uses the providers together, and goes to Drover, back, and to Drover again.
// It reserves no core, since upstream's agents in other tests write to the same cpuset.
func TestEverythingThereAndBack(t *testing.T) {
	t.Parallel()
	harness.Upstream(t)
	harness.RequireRoot(t)
	harness.RequireProgram(t, "iptables")
	const seconds, access = 7004, "single-node-writer"
	engine, consul, vault := harness.Docker(t), peer.StartConsul(t, ""), peer.StartVault(t)
	engine.Import(pauseImage, harness.ImageConfig{"Cmd": []string{"/bin/sleep", "9999"}})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))
	defer origin.Close()
	static := t.TempDir()
	must.NoError(t, os.Chmod(static, 0o777))
	c := startUpstream(t, harness.Layout{Combined: 1, Config: engine.Config(`infra_image = "`+pauseImage+`"`) + busyboxChroot + vault.Config() + consul.Config("") +
		fmt.Sprintf(`client {
			options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }
			cni_path              = "/usr/lib/cni:/opt/cni/bin"
			bridge_network_name   = "adopted2"
			bridge_network_subnet = "172.29.82.0/24"
			host_volume "static" { path = %q }
		}`, static)})
	vault.Trust(c.Cluster)
	vault.Put("secret/data/word", map[string]any{"data": map[string]any{"v": "vault"}})
	c.MustRun("var", "put", "nomad/jobs", "v=variable")
	storage := c.CSI()
	c.Submit(strings.Replace(storage.Job(harness.CSISettings{Type: "monolith", Durable: true}, ""), `update { min_healthy_time = "10ms" }`, "", 1))
	storage.AwaitHealthy(1, 1)
	c.MustRun("volume", "create", storage.VolumeFile("one", access, ""))

	// Each task says, in both volumes, what it found at its start.
	const note = `umask 0; echo $NOMAD_TASK_NAME $(/bin/busybox cat /secrets/words /local/index.html) | /bin/busybox tee -a /static/starts /data/starts; `
	common := fmt.Sprintf(`
		kill_signal = "SIGKILL"
		vault {}
		artifact { source = "%s/index.html" }
		template {
			destination = "secrets/words"
			data = "{{ with nomadVar \"nomad/jobs\" }}{{ .v }}{{ end }} {{ with secret \"secret/data/word\" }}{{ .Data.data.v }}{{ end }} "
		}
		volume_mount {
			volume      = "static"
			destination = "/static"
		}
		volume_mount {
			volume      = "data"
			destination = "/data"
		}`, origin.URL)
	stay := fmt.Sprint("exec /bin/busybox sleep ", seconds)
	job := func(tag string) string {
		return groupJob("all", "service", harness.CSIVolumeBlock("one", access, ""), restartBlock(5, "100ms"), fmt.Sprintf(`
			volume "static" {
				type   = "host"
				source = "static"
			}
			network {
				mode = "bridge"
				port "http" { to = 8080 }
			}
			service {
				name = "all"
				port = "http"
				tags = [%q]
				check {
					type     = "script"
					task     = "jailed"
					command  = "/bin/busybox"
					args     = ["wget", "-qO-", "http://127.0.0.1:8080"]
					interval = "1s"
					timeout  = "30s"
				}
			}`, tag),
			taskBlock("pre", busyboxTask("exec", note), common, lifecycleBlock("prestart", false)),
			taskBlock("side", engine.Task(note+"/bin/busybox httpd -p 8080 -h /local; "+stay, ""), common, lifecycleBlock("prestart", true)),
			taskBlock("container", engine.Task(note+stay, ""), common),
			taskBlock("jailed", busyboxTask("exec", note+stay), common))
	}
	// works waits for the allocation to serve, after each task has started so many times.
	works := func(starts int, tag string) (alloc *api.Allocation, pids []int) {
		t.Helper()
		t.Logf("waiting for start %d, with the tag %s", starts, tag)
		c.Await("a start of each task", func() bool {
			text, _ := os.ReadFile(filepath.Join(storage.VolumeDir("one"), "starts"))
			return strings.Count(string(text), "\n")-strings.Count(string(text), "pre ") >= 3*starts
		})
		pids = c.awaitSleepers(seconds, 3)
		alloc, _, err := c.API().Allocations().Info(c.AwaitAllocs(1, "all", "running")[0].ID, nil)
		must.NoError(t, err)
		c.Await("the page", func() bool { return fetchPage(alloc.AllocatedResources.Shared.Ports[0].Value) == nil })
		c.Await("one passing service", func() bool {
			passing := consul.Passing("all")
			return len(consul.Instances("all")) == 1 && len(passing) == 1 && len(passing[0].Checks) == 2 &&
				strings.Contains(passing[0].Service.ID, alloc.ID) && slices.Equal(passing[0].Service.Tags, []string{tag})
		})
		for _, dir := range []string{static, storage.VolumeDir("one")} {
			text, _ := os.ReadFile(filepath.Join(dir, "starts"))
			for _, task := range []string{"side", "container", "jailed"} {
				test.Eq(t, starts, strings.Count(string(text), task+" variable vault hello\n"), test.Sprintf("%s in %s", task, text))
			}
		}
		return alloc, pids
	}
	// takeOver also updates the job in place, and restarts its tasks.
	takeOver := func(starts, times int) {
		t.Helper()
		alloc, before := works(starts, "first")
		// A restarted upstream tells its servers of the controller some seconds late.
		storage.AwaitHealthy(1, 1)
		finish := keepFetching(t, []int{alloc.AllocatedResources.Shared.Ports[0].Value})
		c.takeOverAll()
		c.awaitAdopted(c.Server(), times)
		c.Submit(job("second"))
		_, after := works(starts, "second")
		test.Eq(t, before, after)
		test.NoError(t, finish())
		c.MustRun("alloc", "restart", alloc.ID)
		works(starts+1, "second")
	}
	c.Submit(job("first"))
	takeOver(1, 1)

	result := c.migrate(c.Server(), "rollback", "-yes")
	must.Zero(t, result.Code, must.Sprint(result))
	must.SliceEmpty(t, sleepers(seconds))
	test.SliceEmpty(t, consul.Instances("all"))
	c.swapBack(c.Server())
	c.Leader()
	takeOver(3, 2)

	c.MustRun("job", "stop", "all")
	c.Await("the volume to be released", func() bool { return c.Run("volume", "delete", "one").Code == 0 })
	c.collectAll(c.Server())
	engine.AwaitClean("-s 172.29.82.", "--to-destination 172.29.82.")
	test.SliceEmpty(t, consul.Instances("all"))
	test.SliceEmpty(t, c.helpers())
	test.FileExists(t, filepath.Join(static, "starts"))
}
