package rpc

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestAssignmentsCarryEachJobOnce(t *testing.T) {
	job := &model.Job{JobKey: model.JobKey{Namespace: "default", ID: "web"}, JobModifyIndex: 7}
	set := &Assignments{}
	for _, id := range []string{"a", "b"} {
		set.Allocs = append(set.Allocs, &model.Allocation{ID: id, Namespace: "default", JobID: "web", JobModifyIndex: 7, Job: job})
	}
	must.ErrorContains(t, model.Copy(set).Link(), "allocation a came without its job")

	set.Pack()
	received := model.Copy(set)
	must.Len(t, 1, received.Jobs)
	must.NoError(t, received.Link())
	must.Eq(t, job, received.Allocs[1].Job)
}
