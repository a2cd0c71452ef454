package container

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/jobspec/driverconfig"
)

// describeOffline works out the request for a docker task, with an engine that is absent.
func describeOffline(t *testing.T, task *driver.Task, more keys, edit func(*plugin.Config)) (*spec, error) {
	settings := plugin.Docker()
	if settings.Endpoint = "unix://" + filepath.Join(t.TempDir(), "absent"); edit != nil {
		edit(&settings)
	}
	d, err := NewDocker(Config{Plugin: settings, Dir: t.TempDir()})
	must.NoError(t, err)
	defer d.Close()
	must.False(t, d.Fingerprint(t.Context()).Detected)
	config := shell("true")
	maps.Copy(config, more)
	s := &spec{task: task, plugin: d.plugin, engine: d.engines[plugin.DefaultSocket], owner: d.tasks.newTask("key")}
	s.c, err = driverconfig.DecodeDocker(config)
	must.NoError(t, err)
	if err := s.checkAllowed(); err != nil {
		return nil, err
	}
	return s, s.build(t.Context(), d.dialect, d.config.CoreMHz)
}

func TestGuards(t *testing.T) {
	task, outside := drivertest.NewTask(t), t.TempDir()
	must.NoError(t, os.Symlink(outside, filepath.Join(task.SharedDir, "link")))
	must.NoError(t, os.Symlink("../..", filepath.Join(task.Dir, "local/up")))
	volumes := func(p *plugin.Config) { p.Volumes = true }
	for _, c := range []struct {
		config  keys
		refusal string
		allow   func(*plugin.Config)
	}{
		{keys{"privileged": true}, "allow_privileged", func(p *plugin.Config) { p.AllowPrivileged = true }},
		{keys{"cap_add": []string{"CAP_NET_RAW", "chown"}}, "capabilities: net_raw (", func(p *plugin.Config) { p.AllowCaps = append(p.AllowCaps, "NET_RAW") }},
		{keys{"cap_add": []string{"ALL"}}, "capabilities: all", func(p *plugin.Config) { p.AllowCaps = []string{"all"} }},
		{keys{"runtime": "kata"}, `"kata"`, func(p *plugin.Config) { p.AllowRuntimes = []string{"kata"} }},
		{keys{"volumes": []string{outside + ":/x"}}, "volumes are not enabled", volumes},
		{keys{"volumes": []string{"../..:/x"}}, "volumes are not enabled", volumes},
		{keys{"volumes": []string{"../alloc/link:/x"}}, "symlink", volumes},
		{keys{"volumes": []string{"local/up:/x"}}, "only read-only", volumes},
		{keys{"volumes": []string{"name:/x"}, "volume_driver": "local"}, "volume driver", volumes},
		{keys{"mount": keys{"type": "bind", "source": filepath.Join(task.SharedDir, "link"), "target": "/x"}}, "symlink", volumes},
		{keys{"mount": keys{"source": "name", "target": "/x"}}, "cannot mount volume", volumes},
	} {
		_, err := describeOffline(t, task, c.config, nil)
		test.ErrorIs(t, err, driver.ErrInvalidTask, test.Sprint(c.config))
		test.ErrorContains(t, err, c.refusal)
		_, err = describeOffline(t, task, c.config, c.allow)
		test.NoError(t, err, test.Sprint(c.config))
	}
	_, err := describeOffline(t, task, keys{"volumes": []string{"./local/new:/x:ro,cached"}}, nil)
	must.NoError(t, err)
	_, err = describeOffline(t, task, keys{"volumes": []string{"../alloc/link/new:/x"}}, nil)
	must.Error(t, err)
	must.DirNotExists(t, filepath.Join(outside, "new"))

	must.NoError(t, os.Remove(filepath.Join(task.Dir, "secrets")))
	must.NoError(t, os.Symlink(outside, filepath.Join(task.Dir, "secrets")))
	_, err = describeOffline(t, task, nil, nil)
	must.ErrorContains(t, err, "secrets is not a directory")
}

func TestGuardsThatAreOffByDefault(t *testing.T) {
	task, config := drivertest.NewTask(t), keys{"pid_mode": "host", "pids_limit": 20}
	s, err := describeOffline(t, task, config, func(p *plugin.Config) { p.AllowPrivileged = true })
	must.NoError(t, err)
	must.Eq(t, []string{"CAP_NET_RAW"}, s.host.CapDrop)
	_, err = describeOffline(t, task, config, func(p *plugin.Config) { p.AllowPrivileged, p.PIDModes = true, []string{"container"} })
	must.ErrorContains(t, err, `pid mode "host"`)
	_, err = describeOffline(t, task, config, func(p *plugin.Config) { p.PIDsLimit = 10 })
	must.ErrorContains(t, err, "pids_limit")
}

func TestLabelsAndLogging(t *testing.T) {
	task := drivertest.NewTask(t)
	task.Owner = driver.Owner{JobName: "shop", JobID: "shop-1", Group: "front"}
	s, err := describeOffline(t, task, keys{
		"labels": keys{"team": "a"}, "logging": keys{"type": "syslog", "config": keys{"tag": "web"}},
	}, func(p *plugin.Config) { p.ExtraLabels = []string{"job_*"} })
	must.NoError(t, err)
	must.Eq(t, map[string]string{
		"team": "a", labelPrefix + "alloc_id": task.ID.AllocID, labelPrefix + "job_name": "shop", labelPrefix + "job_id": "shop-1",
	}, s.config.Labels)
	must.Eq(t, "syslog", s.host.LogConfig.Type)
	must.Eq(t, map[string]string{"tag": "web"}, s.host.LogConfig.Config)
}
