package container

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/moby/moby/api/types/container"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/model"
)

func offlineDocker(t *testing.T) (d *Docker, socket string) {
	settings, socket := plugin.Docker(), filepath.Join(t.TempDir(), "s")
	settings.Endpoint = "unix://" + socket
	d, err := NewDocker(Config{Plugin: settings, Dir: t.TempDir(), Logger: hclog.NewNullLogger()})
	must.NoError(t, err)
	t.Cleanup(d.Close)
	return d, socket
}

type panickingDialect struct{ dockerDialect }

func (panickingDialect) pull(context.Context, *engine.Engine, *driverconfig.Container, string, *pullProgress) error {
	panic("broken")
}

func TestPanicsInTheBackgroundAreCaught(t *testing.T) {
	d, _ := offlineDocker(t)
	d.images.dialect = panickingDialect{}
	s := &spec{engine: d.engines[plugin.DefaultSocket], c: &driverconfig.Container{Image: "a"}}
	must.ErrorContains(t, d.images.sharePull(t.Context(), s, "", func(string) {}), "internal error in the pull of an image")

	must.True(t, d.spawn(func() { panic("broken") }))
	d.workers.Wait()
}

func TestFingerprintFollowsTheEngine(t *testing.T) {
	d, socket := offlineDocker(t)
	for _, version := range []string{"20.1", "21.2"} {
		must.False(t, d.Fingerprint(t.Context()).Healthy)
		listener, err := net.Listen("unix", socket)
		must.NoError(t, err)
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"ServerVersion": %q}`, version)
		})}
		go server.Serve(listener) //nolint:errcheck // It ends with Close.
		found := d.Fingerprint(t.Context())
		must.True(t, found.Healthy)
		must.Eq(t, version, found.Attributes["driver.docker.version"])
		must.NoError(t, server.Close())
	}
}

func TestLimitsAreValidAndLeaveNoSwap(t *testing.T) {
	for _, c := range []struct{ cpu, memoryMax, hardLimit, shares, quota, memory int64 }{
		{1, 0, 0, 2, 1000, 300},
		{500, 400, 0, 500, 50_000, 400},
		{1 << 30, 400, 500, 1 << 18, 100_000 * int64(runtime.NumCPU()), 500},
	} {
		task := drivertest.NewTask(t)
		task.CPU, task.MemoryMaxMB = c.cpu, c.memoryMax
		s, err := describeOffline(t, task, keys{"memory_hard_limit": c.hardLimit}, nil)
		must.NoError(t, err)
		s.c.CPUHardLimit = true
		must.NoError(t, s.setLimits(func() (int64, error) { return 1000, nil }))
		must.Eq(t, []int64{c.shares, c.quota, c.memory * mib, c.memory * mib}, []int64{s.host.CPUShares, s.host.CPUQuota, s.host.Memory, s.host.MemorySwap})
	}
}

func TestTwoLabelsMapToOneContainerPort(t *testing.T) {
	task := drivertest.NewTask(t)
	task.Ports = []model.Port{{Label: "a", HostIP: "127.0.0.1", Value: 2001, To: 80}, {Label: "b", HostIP: "::1", Value: 2002, To: 80}}
	s, err := describeOffline(t, task, keys{"ports": []string{"a", "b"}}, nil)
	must.NoError(t, err)
	must.Eq(t, "map[80/tcp:[{127.0.0.1 2001} {::1 2002}] 80/udp:[{127.0.0.1 2001} {::1 2002}]]", sortedBindings(s))
}

func sortedBindings(s *spec) string {
	byName := map[string]string{}
	for port, bindings := range s.host.PortBindings {
		byName[port.String()] = fmt.Sprint(bindings)
	}
	return fmt.Sprint(byName)
}

func TestTasksOfAGroupShareTheirHostsFile(t *testing.T) {
	holder := &task{dir: t.TempDir()}
	hostsOf := func(extra ...string) (path, text string) {
		s := &spec{
			task: &driver.Task{Surroundings: driver.Surroundings{Network: &driver.Network{Holder: "h", IP: "172.26.64.2", Hostname: "box"}}},
			c:    new(driverconfig.Container), plugin: new(plugin.Config), config: new(container.Config), host: &container.HostConfig{ExtraHosts: extra},
			owner: &task{dir: t.TempDir()}, holder: holder,
		}
		must.NoError(t, s.writeNameFiles())
		path, _, _ = strings.Cut(s.host.Binds[0], ":")
		data, err := os.ReadFile(path)
		must.NoError(t, err)
		return path, string(data)
	}
	first, text := hostsOf("db:10.0.0.1")
	must.NoError(t, os.WriteFile(first, []byte(text+"10.0.0.9 by-a-task"), 0o644))
	second, text := hostsOf("db:10.0.0.1", "cache:10.0.0.2")
	must.Eq(t, first, second)
	must.StrHasSuffix(t, "\n172.26.64.2 box\n10.0.0.1 db\n10.0.0.9 by-a-task\n10.0.0.2 cache\n", text)

	differing, text := hostsOf("db:10.0.0.3")
	must.NotEq(t, first, differing)
	must.StrHasSuffix(t, "\n172.26.64.2 box\n10.0.0.3 db\n", text)
}

func TestAContainerOfAnotherMarkTellsWhichStartItIs(t *testing.T) {
	d, socket := offlineDocker(t)
	id := driver.TaskID{AllocID: "a", Task: "t", Attempt: 1}
	listener, err := net.Listen("unix", socket)
	must.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `[{"State": "running", "Labels": {%q: "other", %q: %q}}]`, markLabel, keyLabel, keyOf(id))
	})}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	defer server.Close()
	strays, err := d.Inventory().Strays(t.Context())
	must.NoError(t, err)
	must.Len(t, 1, strays)
	must.True(t, strays[0].Is(id))
	must.False(t, strays[0].Is(driver.TaskID{AllocID: "a", Task: "t", Attempt: 2}))
}
