//go:build regression

package takeover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// Upstream adds constraints, defaults and identities to a job, and each release adds others.
func TestUnchangedJobFileIsNoNewVersion(t *testing.T) {
	t.Parallel()
	harness.RequireSandbox(t)
	away := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(away.Close)
	c := startUpstream(t, harness.Layout{Servers: 1, Config: fmt.Sprintf(`
		vault {
			enabled = true
			address = %q
			default_identity {
				aud = ["vault.io"]
				ttl = "1h"
			}
		}
		consul {
			address = %q
			service_identity {
				aud = ["consul.io"]
				ttl = "1h"
			}
			task_identity {
				aud = ["consul.io"]
				ttl = "1h"
			}
		}`, away.URL, away.Listener.Addr())})
	text, err := os.ReadFile("testdata/kinds.hcl")
	must.NoError(t, err)
	files := regexp.MustCompile(`(?ms)^job .*?^}`).FindAllString(string(text), -1)
	must.Len(t, 11, files)
	for _, file := range files {
		_, _, err := c.API().Jobs().Register(c.parseJob(file), nil)
		must.NoError(t, err)
	}
	c.takeOverAll()

	for _, file := range files {
		job := c.parseJob(file)
		plan, _, err := c.API().Jobs().Plan(job, true, nil)
		must.NoError(t, err)
		if plan.Diff.Type != "None" {
			t.Errorf("job %s: %s", *job.ID, c.Run("job", "plan", "-verbose", c.JobFile(file)).Stdout)
		}
		_, _, err = c.API().Jobs().Register(job, nil)
		must.NoError(t, err)
		stored, _, err := c.API().Jobs().Info(*job.ID, nil)
		must.NoError(t, err)
		test.Zero(t, *stored.Version, test.Sprint(*job.ID))

		// A change that is made in place stays one.
		job.Priority = new(33)
		plan, _, err = c.API().Jobs().Plan(job, true, nil)
		must.NoError(t, err)
		must.Eq(t, "Edited", plan.Diff.Type)
		for _, group := range plan.Diff.TaskGroups {
			for _, object := range group.Objects {
				test.NotEq(t, "Consul", object.Name, test.Sprint(*job.ID, " ", group.Name))
			}
			for _, task := range group.Tasks {
				test.SliceNotContains(t, task.Annotations, "forces create/destroy update", test.Sprint(*job.ID, " ", task.Name))
			}
		}
	}

	// An identity that the file has changed is not mistaken for one that upstream added.
	for _, file := range files {
		if strings.HasPrefix(file, `job "vault"`) {
			plan, _, err := c.API().Jobs().Plan(c.parseJob(strings.Replace(file, `ttl  = "1h"`, `ttl = "2h"`, 1)), true, nil)
			must.NoError(t, err)
			must.Eq(t, "Edited", plan.Diff.Type)
		}
	}
}
