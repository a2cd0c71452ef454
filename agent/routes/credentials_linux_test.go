package routes_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

// The group "placed" gives the job an allocation. The other has every field that takes a credential.
const jobWithCredentials = `job "web" {
  group "placed" {
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
    }
  }
  group "unplaced" {
    count = 0
    volume "v" {
      type            = "csi"
      source          = "v"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
      mount_options { mount_flags = ["password=planted"] }
    }
    task "docker" {
      driver = "docker"
      config {
        image = "private"
        auth {
          username = "me"
          password = "planted"
        }
      }
      artifact {
        source = "git::https://me:planted@example.com/app?ref=v1&token=planted"
        options {
          sshkey   = "planted"
          checksum = "file:https://planted@example.com/sums?signature=planted"
        }
        headers { Authorization = "Bearer planted" }
      }
    }
    task "podman" {
      driver = "podman"
      config {
        image = "private"
        auth  = { username = "me", password = "planted" }
      }
    }
  }
}`

func TestOnlyAJobsOwnRoutesShowItsCredentials(t *testing.T) {
	t.Parallel()
	e := startServer(t)
	_, nodeID := e.addClient()
	e.ok("PUT", "jobs", e.registration(jobWithCredentials))
	alloc := e.awaitFirst("allocations")
	e.run("last", "", "count = 0")

	for _, path := range []string{"event/stream?index=1", "allocation/" + alloc, "node/" + nodeID + "/allocations"} {
		shown := ask(e, "GET", "/v1/"+path, "").body
		test.StrNotContains(t, shown, "planted", test.Sprint(path))
		test.StrContains(t, shown, `{"password":"[REDACTED]","username":"me"}`)
		test.StrContains(t, shown, `https://[REDACTED]@example.com/app?ref=v1\u0026token=[REDACTED]`)
	}
	guess := url.QueryEscape(`Job.TaskGroups.1.Volumes.v.MountOptions.MountFlags contains "password=planted"`)
	test.SliceEmpty(t, e.ids("allocations?filter="+guess))

	_, _, err := e.Jobs().Register(get[api.Allocation](e, "allocation/"+alloc).Job, nil)
	must.ErrorContains(t, err, "mount_flags holds [REDACTED]")

	// What inspect shows is still the whole job.
	inspected := e.ok("GET", "job/web", "")
	must.Eq(t, strings.Count(jobWithCredentials, "planted"), strings.Count(inspected, "planted"))
	must.Eq(t, "None", put[api.JobPlanResponse](e, "job/web/plan", `{"Diff": true, "Job": `+inspected+`}`).Diff.Type)
	must.Eq(t, http.StatusOK, e.call("PUT", "jobs", `{"Job": `+inspected+`}`).status)
	must.Eq(t, 0, *get[api.Job](e, "job/web").Version)
}
