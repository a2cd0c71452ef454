package runner

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestDiskThatARestoreDisplacedIsASourceOnlyUntilAnotherHasRun(t *testing.T) {
	job := &model.Job{Spec: &api.Job{TaskGroups: []*api.TaskGroup{{
		Name: new("g"), EphemeralDisk: &api.EphemeralDisk{Sticky: new(true), Migrate: new(true)},
	}}}}
	alloc := func(id, previous string) *model.Allocation {
		return &model.Allocation{ID: id, Previous: previous, Job: job, GroupName: "g"}
	}
	all := map[string]Summary{
		"saved":     {Alloc: alloc("saved", ""), Began: true},
		"displaced": {Alloc: alloc("displaced", "saved"), Began: true, Abandoned: true, Restored: []string{"saved"}},
	}
	must.Eq(t, []string{"displaced", "saved"}, FindDiskSources(all, alloc("first", "saved")).All())
	must.Eq(t, []string{"elsewhere"}, FindDiskSources(all, alloc("returning", "elsewhere")).All())
}
