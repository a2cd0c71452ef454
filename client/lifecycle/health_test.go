package lifecycle

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
)

func TestChecksAreFollowedAfterTheVerdict(t *testing.T) {
	for name, deployment := range map[string]string{"deployment": "one", "migration": ""} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, service(f.Task("t")))
			w.in.Alloc.DeploymentID = deployment
			group := w.editGroup()
			group.Services = []*api.Service{{Name: "web"}}
			group.Update, group.Migrate = api.DefaultUpdateStrategy(), api.DefaultMigrateStrategy()
			setChecks := func(checks Checks, wait time.Duration) (waitingFor string) {
				checks.JobModifyIndex = w.in.Alloc.JobModifyIndex
				w.in.Checks = checks
				w.run(wait)
				return w.state.Next(w.in).WaitingFor
			}
			failing := Checks{Failing: "a check to pass"}

			must.Eq(t, failing.Failing, setChecks(failing, 6*time.Minute))
			must.False(t, w.state.Health.Healthy)

			passing := Checks{PassingSince: w.in.Now}
			must.StrContains(t, setChecks(passing, 5*sec), "min_healthy_time")
			must.Eq(t, "", setChecks(passing, 6*sec))
			must.Eq(t, deployment == "", w.state.Health.Healthy)

			must.Eq(t, failing.Failing, setChecks(failing, sec))
		})
	}
}
