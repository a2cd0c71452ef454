package e2e

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// diaryJob adds a line to two files on its disk at each start, and prints them.
func diaryJob(disk string) string {
	return harness.OneTask("diary", "service", "ephemeral_disk { "+disk+" = true }",
		harness.ShellTask(`for f in $NOMAD_ALLOC_DIR/data/f local/f; do echo run >>$f; wc -l <$f; done; exec sleep 1000`))
}

// awaitDiary waits for an allocation other than the one before, and returns it with its line counts.
func awaitDiary(c *harness.Cluster, before string) (alloc *api.AllocationListStub, counts []string) {
	c.Await("a new allocation's output", func() bool {
		if alloc = c.AwaitAllocs(1, "diary", "running")[0]; alloc.ID != before {
			counts = strings.Fields(c.Run("alloc", "logs", alloc.ID).Stdout)
		}
		return len(counts) == 2
	})
	return alloc, counts
}

func TestStickyDiskStaysOnItsNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	c.Submit(diaryJob("sticky"))
	first, _ := awaitDiary(c, "")
	c.MustRun("alloc", "stop", first.ID)
	second, counts := awaitDiary(c, first.ID)
	must.Eq(t, first.NodeID, second.NodeID)
	must.Eq(t, []string{"2", "2"}, counts)
}

func TestMigratingDiskFollowsADrain(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]harness.Layout{"clients": {Servers: 1, Clients: 3}, "combined": {Combined: 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, layout)
			c.Submit(diaryJob("migrate"))
			alloc, _ := awaitDiary(c, "")
			for _, want := range []string{"2", "3"} {
				c.MustRun("node", "drain", "-enable", "-force", "-yes", alloc.NodeID)
				var counts []string
				alloc, counts = awaitDiary(c, alloc.ID)
				must.Eq(t, []string{want, want}, counts)
			}
		})
	}
}

func TestDiskOfALostNodeIsReportedMissing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	c.Submit(diaryJob("migrate"))
	first, _ := awaitDiary(c, "")
	c.Agent(first.NodeName).PowerOff()
	_, _, err := c.API().Nodes().Purge(first.NodeID, nil)
	must.NoError(t, err)

	second, counts := awaitDiary(c, first.ID)
	must.Eq(t, []string{"1", "1"}, counts)
	must.StrContains(t, c.MustRun("alloc", "status", second.ID).Stdout, "Starting with an empty disk")
}
