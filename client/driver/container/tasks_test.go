package container

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

type keys = map[string]any

// rig is a driver with one task.
type rig struct {
	*testing.T
	driver.Driver
	task *driver.Task
}

func newRig(t *testing.T, engine *harness.Engine, edit func(*plugin.Config)) *rig {
	task := drivertest.NewTask(t)
	d, _ := openDriver(t, engine, t.TempDir(), edit)
	return rigOn(t, d, task)
}

func rigOn(t *testing.T, d driver.Driver, task *driver.Task) *rig {
	r := &rig{t, d, task}
	t.Cleanup(r.destroy)
	return r
}

func (r *rig) destroy() { must.NoError(r.T, r.Destroy(drivertest.Context(r.T), r.task.ID)) }

func (r *rig) configure(script string, more keys) {
	r.task.Config = shell(script)
	maps.Copy(r.task.Config, more)
}

// prepare returns what the task was told meanwhile.
func (r *rig) prepare(script string, more keys) (said string, err error) {
	r.configure(script, more)
	err = r.Driver.(driver.Preparer).Prepare(drivertest.Context(r.T), r.task, func(text string) { said += text + "\n" })
	return said, err
}

func (r *rig) start(script string, more keys) driver.Status {
	r.Helper()
	r.configure(script, more)
	status, err := r.Start(drivertest.Context(r.T), r.task)
	must.NoError(r.T, err)
	return status
}

// run returns the output of a task, and how it ended.
func (r *rig) run(script string, more keys) (string, driver.Exit) {
	r.Helper()
	r.start(script, more)
	status, err := r.Wait(drivertest.Context(r.T), r.task.ID)
	must.NoError(r.T, err)
	return drivertest.Log(r.T, r.task, "stdout.0") + drivertest.Log(r.T, r.task, "stderr.0"), status.Exit
}

func TestTasks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		for name, test := range map[string]func(*testing.T, *harness.Engine){
			"keys": configKeys, "terminal": terminal, "out of memory": outOfMemory, "ports": ports, "plugin task": pluginTask,
			"swapped volume": swappedVolume, "missing command": missingCommand, "name taken": nameTaken,
			"auth": pullAuth, "shared pull": sharedPull, "load": loadArchive, "host and init": hostAndInit,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, engine)
			})
		}
	})
}

func configKeys(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, nil)
	drivertest.OpenDir(t, filepath.Join(r.task.Dir, "local"), "files")
	r.task.CPU, r.task.MemoryMB, r.task.MemoryMaxMB = 250, 32, 64
	r.task.DNS = &api.DNSConfig{Servers: []string{"127.0.0.99"}}
	config := keys{
		"hostname": "box", "readonly_rootfs": true, "cpu_hard_limit": true, "pids_limit": 50, "shm_size": 1 << 20, "oom_score_adj": 900,
		"cap_drop": []string{"chown"}, "ulimit": keys{"nofile": "100:200", "nproc": 1000}, "sysctl": keys{"net.core.somaxconn": 77},
		"volumes": []string{"local/files:/in:ro"}, "tmpfs": []string{"/scratch"}, "extra_hosts": []string{"extra:127.0.0.5"},
	}
	if engine.Driver == "docker" {
		maps.Copy(config, keys{"work_dir": "/in", "mac_address": "02:00:00:00:00:42", "devices": keys{"host_path": "/dev/zero", "container_path": "/dev/given"}})
	} else {
		maps.Copy(config, keys{"working_dir": "/in", "static_macs": []string{"02:00:00:00:00:42"}, "devices": []string{"/dev/zero:/dev/given:r"}})
	}
	output, _ := r.run(`hostname; cat name; ulimit -n; cat /proc/sys/net/core/somaxconn /proc/self/oom_score_adj /sys/class/net/eth0/address
		touch /scratch/a; { touch /a || touch /in/a || chown 5 /scratch/a; } 2>/dev/null || echo refused
		head -c 3 /dev/given | wc -c; grep -c extra /etc/hosts; grep ^nameserver /etc/resolv.conf; grep -o 'shm.*size=1024k' /proc/mounts | wc -l
		cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes pids.max pids/pids.max cpu.max cpu/cpu.cfs_quota_us 2>/dev/null | cut -d' ' -f1`, config)
	must.Eq(t, "box files 100 77 900 02:00:00:00:00:42 refused 3 1 nameserver 127.0.0.99 1 67108864 50 25000", strings.Join(strings.Fields(output), " "))
}

func terminal(t *testing.T, engine *harness.Engine) {
	output, _ := newRig(t, engine, nil).run(`test -t 1 && echo yes >&2; head -c 40000 /dev/zero | tr '\0' x; echo`, keys{"tty": true})
	must.Eq(t, "yes\r\n"+strings.Repeat("x", 40000)+"\r\n", output)
}

func outOfMemory(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, nil)
	r.task.MemoryMB = 16
	r.start(`until [ -e /local/go ]; do usleep 20000; done; x=1; while :; do x=$x$x; done`, nil)
	must.NoError(t, os.WriteFile(filepath.Join(r.task.Dir, "local/go"), nil, 0o644))
	status, err := r.Wait(drivertest.Context(t), r.task.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Exit{Code: 137, Signal: 9, OOMKilled: true}, status.Exit)
}

func ports(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, nil)
	r.task.Ports = []model.Port{
		{Label: "a", HostIP: "127.0.0.1", Value: harness.Port(), To: 80},
		{Label: "b", HostIP: "127.0.0.1", Value: harness.Port(), Task: "web"},
		{Label: "unlisted", HostIP: "127.0.0.1", Value: harness.Port()},
	}
	status := r.start(`echo $NOMAD_PORT_b >/tmp/index.html; httpd -p 80 -h /tmp; exec httpd -f -p 81 -h /tmp`,
		keys{"ports": []string{"a"}, "port_map": keys{"b": 81}})
	must.Eq(t, map[string]int{"b": 81}, status.Address.Ports)
	must.False(t, status.Address.Advertise || harness.Listening(r.task.Ports[2].Value))
	for _, address := range []string{
		fmt.Sprint("127.0.0.1:", r.task.Ports[0].Value), fmt.Sprint("127.0.0.1:", r.task.Ports[1].Value), status.Address.IP + ":81",
	} {
		drivertest.Eventually(t, "the page at "+address, func() bool {
			resp, err := (&http.Client{Timeout: 5 * time.Second}).Get("http://" + address)
			if err != nil {
				return false
			}
			defer resp.Body.Close()
			page, _ := io.ReadAll(resp.Body)
			return string(page) == "81\n"
		})
	}
}

// pluginTask needs what a CSI plugin does.
func pluginTask(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, func(p *plugin.Config) {
		p.AllowCaps, p.AllowedSecurityOpts = []string{"all"}, []string{"apparmor=unconfined"}
	})
	host := t.TempDir()
	r.task.Mounts = []driver.Mount{{HostPath: host, TaskPath: "csi", Propagation: driver.Bidirectional}}
	r.task.Devices = []driver.Device{{HostPath: "/dev/zero", TaskPath: "dev/given", Permissions: "r"}}
	config := keys{"privileged": true}
	if engine.Driver == "docker" { // its privileged mode fails where root lacks any one capability
		config = keys{"cap_add": []string{"sys_admin"}, "security_opt": []string{"apparmor=unconfined"}}
	}
	output, exit := r.run(`mkdir /csi/m && mount -t tmpfs x /csi/m && head -c 3 /dev/given | wc -c >/csi/m/f`, config)
	must.True(t, exit.Succeeded(), must.Sprint(output))
	must.FileContains(t, filepath.Join(host, "m/f"), "3")
	must.NoError(t, syscall.Unmount(filepath.Join(host, "m"), 0))
}

// swappedVolume turns a volume into a link after it was judged, and before the engine mounts it.
func swappedVolume(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, func(p *plugin.Config) { p.Volumes = false })
	volume, config := drivertest.OpenDir(t, r.task.SharedDir, "judged"), keys{"volumes": []string{"../alloc/judged:/in"}}
	_, err := r.prepare("cat /in/name", config)
	must.NoError(t, err)
	must.NoError(t, os.Rename(volume, volume+".old"))
	must.NoError(t, os.Symlink(drivertest.OpenDir(t, t.TempDir(), "outside"), volume))
	output, _ := r.run("cat /in/name", config)
	must.Eq(t, "judged\n", output)
	r.destroy()
	must.FileExists(t, volume+".old/name")
	must.SliceEmpty(t, harness.Traces(volume))
}

func missingCommand(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, nil)
	r.configure("", keys{"command": "/no/such"})
	_, err := r.Start(drivertest.Context(t), r.task)
	must.ErrorContains(t, err, "/no/such")
	status, err := r.Inspect(drivertest.Context(t), r.task.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Absent, status.State)
}

func nameTaken(t *testing.T, engine *harness.Engine) {
	first := newRig(t, engine, nil)
	first.start("exec sleep 300", nil)
	second := newRig(t, engine, nil)
	second.task.ID = first.task.ID
	_, err := second.prepare("true", nil)
	must.ErrorContains(t, err, "this node did not make")
	second.destroy()
	status, err := first.Inspect(drivertest.Context(t), first.task.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Running, status.State)
}

// hostAndInit also has the task mount a path that the short form of a bind cannot spell.
func hostAndInit(t *testing.T, engine *harness.Engine) {
	r := newRig(t, engine, nil)
	r.task.User = "nobody"
	r.task.Ports = []model.Port{{Label: "a", HostIP: "127.0.0.1", Value: harness.Port()}}
	r.task.Mounts = []driver.Mount{{HostPath: drivertest.OpenDir(t, t.TempDir(), "a:b"), TaskPath: "in", ReadOnly: true}}
	config, want := keys{"network_mode": "host", "ports": []string{"a"}}, ""
	if engine.Driver == "podman" {
		must.NoError(t, os.WriteFile(filepath.Join(r.task.Dir, "local/init"), []byte("#!/bin/sh\necho init; shift; exec \"$@\"\n"), 0o755))
		config["init"], config["init_path"], want = true, "local/init", "init\n"
	}
	own, err := os.Readlink("/proc/self/ns/net")
	must.NoError(t, err)
	output, _ := r.run("id -u; readlink /proc/self/ns/net; cat /in/name", config)
	must.Eq(t, want+"65534\n"+own+"\na:b\n", output)
}
