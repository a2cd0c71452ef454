package around

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestSingleWriterHostVolumeThroughAnUpdateAndAStop(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	create := func(name string) string {
		return c.MustRun("volume", "create", c.File("v.hcl", fmt.Sprintf(
			"type = \"host\"\nname = %q\ncapability {\naccess_mode = \"single-node-single-writer\"\nattachment_mode = \"file-system\"\n}", name))).Stdout
	}
	create("logs")
	for version := 1; version <= 2; version++ {
		c.Submit(fmt.Sprintf("job \"agent\" {\ntype = \"system\"\ngroup \"g\" {\n%s\ntask \"main\" {\n%s}\n}\n}",
			hostVolume("logs"), c.Probe(harness.Probe{Name: "agent", Linger: time.Duration(version) * 200 * time.Millisecond})))
		c.AwaitEvents(version, "agent", harness.Started)
	}
	starts := c.Journal().Find("agent", harness.Started)
	must.False(t, starts[1].Overlaps(starts[0]))

	canary := c.JobFile(harness.OneTask("canary", "service", hostVolume("logs")+"update { canary = 1 }", harness.ShellTask("true")))
	for _, command := range []string{"validate", "plan", "run"} {
		refused := c.Run("job", command, canary)
		must.NonZero(t, refused.Code)
		must.StrContains(t, refused.Output(), "could never mount it")
	}

	// It needs both volumes, and of its two allocations only one can write.
	both := hostVolume("shard", "per_alloc = true") + strings.Replace(hostVolume("db"), `"v"`, `"w"`, 1)
	shard := create("shard[0]")
	create("shard[1]")
	c.Submit(harness.OneTask("db", "service", "count = 2\n"+both, "kill_timeout = \"30s\"\n"+c.Probe(harness.Probe{Name: "db", Stubborn: true, Gate: "end"})))
	c.Await("the reason", func() bool {
		return strings.Contains(c.Run("job", "status", "db").Stdout, "missing compatible host volumes")
	})
	create("db")
	c.AwaitEvent("db", harness.Started)
	c.Await("the writer to be named", func() bool { return strings.Contains(c.Run("job", "status", "db").Stdout, "db has a single writer") })

	c.MustRun("job", "stop", "-detach", "-purge", "db")
	c.AwaitEvent("db", harness.Signalled)
	id := field(t, shard, "ID")
	must.StrContains(t, c.Run("volume", "delete", "-type", "host", "-force", id).Stderr, "in use by allocation")
	must.DirExists(t, field(t, shard, "Host Path"))
	c.MustRun("volume", "status", "-type", "host", id)
	c.Open("end")
	must.Len(t, 1, c.Journal().Find("db", harness.Started))

	_, err := c.API().Raw().Delete("/v1/volume/host/"+id+"?force=maybe", nil, nil)
	must.ErrorContains(t, err, "Invalid force")
}
