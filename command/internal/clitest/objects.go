package clitest

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/lookup"
)

// UUID pads start with zeros to a whole UUID.
func UUID(start string) string {
	return start + "00000000-0000-0000-0000-000000000000"[len(start):]
}

// Job is a running service job with the group "g" and the task "t".
func Job(id string, edits ...func(*lookup.JobInfo)) *lookup.JobInfo {
	job := &lookup.JobInfo{Job: api.Job{
		ID: &id, Name: &id, Namespace: new("default"), Type: new("service"), Status: new("running"),
		TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{{Name: "t"}}}},
	}}
	for _, edit := range edits {
		edit(job)
	}
	return job
}

// WithAlloc makes the agent know one allocation of Job("web").
func (f *Agent) WithAlloc(id string, edits ...func(*lookup.AllocInfo)) *lookup.AllocInfo {
	alloc := &lookup.AllocInfo{Allocation: api.Allocation{
		ID: id, Namespace: "default", JobID: "web", Job: &Job("web").Job, TaskGroup: "g", NodeID: UUID("dd"),
		ClientStatus: "running", DesiredStatus: "run", TaskStates: map[string]*api.TaskState{"t": {State: "running"}},
	}}
	for _, edit := range edits {
		edit(alloc)
	}
	f.On("GET /v1/allocations", []*lookup.AllocInfo{alloc})
	f.On("GET "+lookup.AllocPath(id), alloc)
	return alloc
}

const (
	StopIndex = 100
	WebAllocs = "GET /v1/job/web/allocations"
)

// Stopping is an allocation, as Drover lists it, that the stop has just reached.
func Stopping(id string, edits ...func(*lookup.AllocStub)) *lookup.AllocStub {
	a := &lookup.AllocStub{
		AllocationListStub: api.AllocationListStub{
			ID: UUID(id), NodeID: UUID("dd"), NodeName: "node-1", DesiredStatus: "stop", ClientStatus: "running",
			CreateIndex: 10, ModifyIndex: StopIndex,
		},
		AllocProgress: lookup.AllocProgress{Released: new(false)},
	}
	for _, edit := range edits {
		edit(a)
	}
	return a
}

// Released marks an allocation as complete and released.
func Released(a *lookup.AllocStub) { a.ClientStatus, a.Released = "complete", new(true) }

// WithStatus sets an allocation's client status.
func WithStatus(status string) func(*lookup.AllocStub) {
	return func(a *lookup.AllocStub) { a.ClientStatus = status }
}

// List makes a reply that is never JSON's null.
func List(allocs ...*lookup.AllocStub) []*lookup.AllocStub {
	return append([]*lookup.AllocStub{}, allocs...)
}
