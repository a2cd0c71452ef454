package around

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// confined is harness.ShellTask on the exec driver, which can mount volumes.
func confined(script string) string {
	return strings.Replace(harness.ShellTask(script), "raw_exec", "exec", 1)
}

func hostVolume(source string, lines ...string) string {
	return fmt.Sprintf("volume \"v\" {\ntype = \"host\"\nsource = %q\n%s\n}\n", source, strings.Join(lines, "\n"))
}

const mounted = "volume_mount {\nvolume = \"v\"\ndestination = \"/mnt/${NOMAD_TASK_NAME}\"\n}\n"

func plan(c *harness.Cluster, group string) string {
	return c.Run("job", "plan", c.JobFile(harness.OneTask("planned", "service", group, harness.ShellTask("true")))).Stdout
}

func TestStaticHostVolumes(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	dirs := map[string]string{}
	offer := func(name string, readOnly bool) string {
		dirs[name] = filepath.Dir(c.File(fmt.Sprint("volumes/", len(dirs), "/name"), name))
		must.NoError(t, os.Chmod(dirs[name], 0o777))
		must.NoError(t, os.Chmod(dirs[name]+"/name", 0o644))
		return fmt.Sprintf("host_volume %q {\npath = %q\nread_only = %t\n}\n", name, dirs[name], readOnly)
	}
	first := c.AddClient("client {\n" + offer("data", false) + offer("frozen", true) + offer("shard[0]", false) + "}")
	second := c.AddClient("client {\n" + offer("shard[1]", false) + "}")

	must.Eq(t, "data", output(t, c, "write", hostVolume("data"), mounted+confined("cat /mnt/main/name; echo x > /mnt/main/written")))
	must.FileExists(t, dirs["data"]+"/written")
	must.Eq(t, "frozen", output(t, c, "read", hostVolume("frozen", "read_only = true"), mounted+confined("cat /mnt/main/name; ! touch /mnt/main/written")))
	must.StrContains(t, plan(c, hostVolume("frozen")), "missing compatible host volumes")
	must.StrContains(t, plan(c, hostVolume("absent")), "missing compatible host volumes")

	c.Submit(harness.OneTask("shards", "batch", "count = 3\n"+hostVolume("shard", "per_alloc = true"), mounted+confined("cat /mnt/main/name")))
	for _, alloc := range c.AwaitAllocs(2, "shards", "complete") {
		name := c.MustRun("alloc", "logs", alloc.ID).Stdout
		must.Eq(t, "shards.g"+strings.TrimPrefix(name, "shard"), alloc.Name)
		must.Eq(t, map[string]string{"shard[0]": first.Name, "shard[1]": second.Name}[name], alloc.NodeName)
	}
	must.StrContains(t, c.MustRun("job", "status", "shards").Stdout, "missing compatible host volumes")
	c.MustRun("system", "gc")
	must.FileExists(t, dirs["data"]+"/written")
}

func field(t *testing.T, text, name string) string {
	t.Helper()
	found := regexp.MustCompile(`(?m)^` + name + ` += (.*)$`).FindStringSubmatch(text)
	must.NotNil(t, found, must.Sprint(text))
	return found[1]
}

func TestDynamicHostVolumes(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	spec := c.File("volume.hcl", "\uFEFF"+strings.ReplaceAll(`type = "host"
		name = "db"
		plugin_id = "mkdir"
		parameters { mode = "0777" }
		capability {
			access_mode = "single-node-single-writer"
			attachment_mode = "file-system"
		}`, "\n", "\r\n"))
	job := func(name string) string {
		return harness.OneTask(name, "service", hostVolume("db"), mounted+"kill_timeout = \"100ms\"\n"+confined("echo $NOMAD_JOB_ID >> /mnt/main/log; exec sleep 600"))
	}
	c.Submit(job("one"))
	created := c.MustRun("volume", "create", spec).Stdout
	id, dir := field(t, created, "ID"), field(t, created, "Host Path")
	must.Eq(t, "ready", field(t, created, "State"))
	written := func(want string) {
		c.Await("the volume to hold "+want, func() bool {
			text, _ := os.ReadFile(dir + "/log")
			return string(text) == want
		})
	}
	written("one\n")
	node := c.Agent(c.AwaitAllocs(1, "one", "running")[0].NodeName)
	node.Restart()
	c.AwaitReady()

	c.Submit(job("two"))
	c.Await("the writer to be named", func() bool {
		return strings.Contains(c.MustRun("job", "status", "two").Stdout, "host volume db has a single writer")
	})
	must.StrContains(t, c.Run("volume", "delete", "-type", "host", id).Stderr, `in use by allocation`)
	c.MustRun("job", "stop", "one")
	written("one\ntwo\n")
	c.MustRun("job", "stop", "two")

	c.MustRun("namespace", "apply", "other")
	other := strings.Replace(job("three"), "{", "{\nnamespace = \"other\"", 1)
	must.StrContains(t, c.Run("job", "plan", c.JobFile(other)).Stdout, "missing compatible host volumes")
	must.Eq(t, dir, field(t, c.MustRun("volume", "create", "-id", id[:8], spec).Stdout, "Host Path"))
	must.NotEq(t, field(t, created, "Node ID"), field(t, c.MustRun("volume", "create", spec).Stdout, "Node ID"))
	must.StrContains(t, c.Run("volume", "create", spec).Stderr, "already has a volume of that name")
	c.MustRun("volume", "delete", "-type", "host", id[:8])
	must.DirNotExists(t, dir)
}

func TestRegisteredHostVolumeKeepsItsData(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	kept := c.File("existing/file", "x")
	register := func(path string) harness.Result {
		return c.Run("volume", "register", c.File("v.hcl", fmt.Sprintf("type = \"host\"\nname = \"old\"\nnode_id = %q\nhost_path = %q", c.Server().AwaitNode("ready").ID, path)))
	}
	must.StrContains(t, register(c.Dir+"/absent").Stderr, "no such file or directory")
	words := strings.Fields(register(filepath.Dir(kept)).Stdout)
	id := words[len(words)-1]
	c.Await("the volume", func() bool { return strings.Contains(plan(c, hostVolume("old")), "All tasks successfully allocated") })
	must.StrContains(t, c.MustRun("volume", "status").Stdout, id[:8]+"  old")
	c.MustRun("volume", "delete", "-type", "host", id)
	must.FileExists(t, kept)

	for _, args := range [][]string{{"volume.hcl"}, {"-json", "volume.json"}} {
		c.MustRun(append([]string{"volume", "init", "-type", "host"}, args...)...)
		name := filepath.Join(c.Dir, args[len(args)-1])
		example, err := os.ReadFile(name)
		must.NoError(t, err)
		own := strings.ReplaceAll(strings.Replace(string(example), "1000", fmt.Sprint(os.Getuid()), 1), "1000", fmt.Sprint(os.Getgid()))
		c.MustRun("volume", "delete", "-type", "host", field(t, c.MustRun("volume", "create", c.File("own-"+filepath.Base(name), own)).Stdout, "ID"))
	}
}
