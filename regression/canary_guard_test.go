//go:build regression

package regression

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestGuardCanariesThatCanWorkAreAccepted(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	single := singleWriterUser(0).volume
	for name, job := range map[string]volumeUser{
		"multi-writer":              {canary: 1, volume: harness.CSIVolumeBlock("disk", "multi-node-multi-writer", "")},
		"reader-only":               {canary: 1, volume: harness.CSIVolumeBlock("disk", "multi-node-reader-only", "read_only = true")},
		"reader of a single writer": {canary: 1, volume: harness.CSIVolumeBlock("disk", "multi-node-single-writer", "read_only = true")},
		"host volume":               {canary: 1, volume: "volume \"data\" {\n type = \"host\"\n source = \"disk\"\n}"},
		"overridden by the group":   {canary: 1, volume: single, group: "update { canary = 0 }"},
		"in another group":          {volume: single, job: "group \"web\" {\n update { canary = 1 }\n task \"web\" {\n" + c.Probe(harness.Probe{Name: "web"}) + "}\n}"},
	} {
		result := c.Run("job", "run", "-detach", job.file(c))
		must.Zero(t, result.Code, must.Sprint(name, result))
	}
}

func TestGuardCanaryWithVolumePerAllocIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job := volumeUser{canary: 1, volume: harness.CSIVolumeBlock("disk", "multi-node-multi-writer", "per_alloc = true")}
	result := c.Run("job", "run", "-detach", job.file(c))
	must.NonZero(t, result.Code)
	must.StrContains(t, result.Output(), "per_alloc")
	expectNoJobs(t, c)
}

func TestGuardCountAboveOneOnSingleNodeVolumeIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job := singleWriterUser(0)
	job.group = "count = 2"
	result := c.Run("job", "run", "-detach", job.file(c))
	must.NonZero(t, result.Code)
	must.StrContains(t, result.Output(), singleWriter)
	expectNoJobs(t, c)
}

func TestGuardPreservedCountMustFitTheVolume(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(volumeUser{group: "count = 2"}.text(c))
	result := c.Run("job", "run", "-detach", "-preserve-counts", singleWriterUser(0).file(c))
	must.NonZero(t, result.Code)
	must.StrContains(t, result.Output(), "count is 2")
}
