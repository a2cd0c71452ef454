package control_test

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
)

func TestNewLeaderHearsFromTheNodesBeforeADeploymentTimesOut(t *testing.T) {
	elected := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	inherited, own := &model.Deployment{CreateTime: elected.Add(-time.Hour)}, &model.Deployment{CreateTime: elected.Add(time.Second)}
	timedOut := control.Verdict{Failure: &control.Failure{Description: control.DeploymentTimedOut}}
	unhealthy := control.Verdict{Failure: &control.Failure{Description: control.DeploymentUnhealthy}}
	soon := elected.Add(5 * time.Second)

	held := timedOut.ForLeaderSince(elected, inherited, soon)
	must.Eq(t, control.Verdict{Wake: elected.Add(30 * time.Second)}, held)
	must.Eq(t, timedOut, timedOut.ForLeaderSince(elected, inherited, held.Wake))
	must.Eq(t, timedOut, timedOut.ForLeaderSince(elected, own, soon))
	must.Eq(t, unhealthy, unhealthy.ForLeaderSince(elected, inherited, soon))
}
