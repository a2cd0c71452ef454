//go:build regression

package regression

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const singleWriter = "single-node-writer"

// volumeUser is the job "db", whose group "store" has the volume "data".
type volumeUser struct {
	volume     string
	canary     int    // in the job's update block
	group, job string // more HCL for these blocks
	release    string
	task       string // the task's body; by default a probe
}

func singleWriterUser(canary int) volumeUser {
	return volumeUser{volume: harness.CSIVolumeBlock("disk", singleWriter, ""), canary: canary}
}

func (u volumeUser) text(c *harness.Cluster) string {
	return fmt.Sprintf(`job "db" {
		update {
			canary           = %d
			min_healthy_time = "10ms"
		}
		group "store" {
			%s
			%s
			task "db" {
				env { RELEASE = %q }
				%s
			}
		}
		%s
	}`, u.canary, u.volume, u.group, u.release, cmp.Or(u.task, c.Probe(harness.Probe{Name: "db"})), u.job)
}

func (u volumeUser) file(c *harness.Cluster) string { return c.JobFile(u.text(c)) }

func expectCanaryExplained(t *testing.T, message, cause string) {
	t.Helper()
	for _, part := range []string{`group "store"`, `volume "data"`, cause, "canary = 1", "canary = 0", "multi-node"} {
		must.StrContains(t, message, part)
	}
}

// expectCanaryRefused judges a command that was given a canary which can never start.
func expectCanaryRefused(t *testing.T, result harness.Result, accepted, cause string) {
	t.Helper()
	if strings.Contains(result.Output(), accepted) {
		reproduced(t, "%s accepted a canary on a %s volume", strings.Join(result.Args[:2], " "), cause)
	}
	must.NonZero(t, result.Code)
	expectCanaryExplained(t, result.Output(), cause)
}

func expectNoJobs(t *testing.T, c *harness.Cluster) {
	t.Helper()
	jobs, _, err := c.API().Jobs().List(nil)
	must.NoError(t, err)
	must.SliceEmpty(t, jobs)
}

func TestCanaryOnSingleNodeVolumeFailsValidation(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	expectCanaryRefused(t, c.Run("job", "validate", singleWriterUser(1).file(c)), "validation successful", singleWriter)
}

func TestCanaryOnSingleNodeVolumeFailsValidationOffline(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Dev: true})
	expectCanaryRefused(t, c.Run("job", "validate", singleWriterUser(1).file(c)), "validation successful", singleWriter)
}

func TestCanaryOnSingleNodeVolumeFailsPlan(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	expectCanaryRefused(t, c.Run("job", "plan", singleWriterUser(1).file(c)), "Job Modify Index", singleWriter)
}

func TestCanaryOnSingleNodeVolumeFailsOverHTTP(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job, err := c.API().Jobs().ParseHCL(singleWriterUser(1).text(c), false)
	must.NoError(t, err)
	if _, _, err = c.API().Jobs().Register(job, nil); err == nil {
		reproduced(t, "/v1/jobs stored a canary on a %s volume", singleWriter)
	}
	expectCanaryExplained(t, err.Error(), singleWriter)
	expectNoJobs(t, c)
}

func TestCanaryOnSingleNodeReaderIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	const mode = "single-node-reader-only"
	job := volumeUser{volume: harness.CSIVolumeBlock("disk", mode, "read_only = true"), group: "update { canary = 1 }"}
	expectCanaryRefused(t, c.Run("job", "run", "-detach", job.file(c)), "registration successful", mode)
	expectNoJobs(t, c)
}

func TestCanaryBesideSingleWriterIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	const mode = "multi-node-single-writer"
	job := volumeUser{volume: harness.CSIVolumeBlock("disk", mode, ""), canary: 1}
	expectCanaryRefused(t, c.Run("job", "run", "-detach", job.file(c)), "registration successful", mode)
	expectNoJobs(t, c)
}

func TestCanaryUpdateLeavesRunningVersionAlone(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Start(t, harness.Layout{Combined: 1, ClientConfig: harness.CSIClientConfig()})
	storage := c.CSI()
	storage.Deploy(harness.CSISettings{Type: "monolith"})
	c.MustRun("volume", "create", storage.VolumeFile("disk", singleWriter, ""))
	user := singleWriterUser(0)
	user.task = storage.Consumer(0)
	c.MustRun("job", "run", user.file(c))
	c.Await("the first write", func() bool { return len(storage.Writers("disk", "started")) == 1 })

	user.canary, user.release = 1, "2"
	result := c.Run("job", "run", "-detach", user.file(c))
	if result.Code == 0 {
		must.False(t, c.Within(3*time.Second, func() bool { return len(storage.Writers("disk", "started")) > 1 }))
		deployment, _, err := c.API().Jobs().LatestDeployment("db", nil)
		must.NoError(t, err)
		must.Eq(t, api.DeploymentStatusRunning, deployment.Status)
		reproduced(t, "the update was accepted, and its canary cannot start while the old task holds the volume")
	}
	expectCanaryExplained(t, result.Output(), singleWriter)
	job, _, err := c.API().Jobs().Info("db", nil)
	must.NoError(t, err)
	must.Zero(t, *job.Version)
	must.SliceEmpty(t, storage.Writers("disk", "signalled"))
}

func TestScaleBeyondVolumeIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	job := singleWriterUser(0)
	job.group = "update { max_parallel = 0 }"
	c.Submit(job.text(c))
	result := c.Run("job", "scale", "-detach", "db", "2")
	if result.Code == 0 {
		reproduced(t, "job scale accepted two allocations on one %s volume", singleWriter)
	}
	must.StrContains(t, result.Output(), singleWriter)
}
