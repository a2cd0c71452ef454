package command

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func TestDrainSaysThatAServiceWaitsForItsGroupsHealth(t *testing.T) {
	var alloc drainAlloc
	alloc.Job.Type = api.JobTypeService
	alloc.DesiredStatus, alloc.ClientStatus = api.AllocDesiredStatusRun, api.AllocClientStatusRunning
	must.StrContains(t, alloc.waitsFor(), "more of its group to be healthy")
}
