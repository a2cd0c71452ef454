// Package lookup finds the object that a user names by an ID, a name or a prefix of one.
// Its types are the api module's, with the fields that Drover adds.
package lookup

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
)

// JobInfo is a job with the fields that Drover adds.
type JobInfo struct {
	api.Job
	WaitingFor string `json:",omitempty"`
}

// JobID returns the job's ID, which the api module keeps in a pointer.
func (j *JobInfo) JobID() string { return ptr.Deref(j.ID) }

// JobNamespace returns the job's namespace.
func (j *JobInfo) JobNamespace() string { return ptr.Deref(j.Namespace) }

// AllocProgress holds the fields that Drover adds to allocations and their stubs.
type AllocProgress struct {
	Released   *bool  `json:",omitempty"` // nil from upstream
	WaitingFor string `json:",omitempty"`
}

// AllocInfo is a whole allocation.
type AllocInfo struct {
	api.Allocation
	AllocProgress
}

// AllocStub is an allocation as a list gives it.
type AllocStub struct {
	api.AllocationListStub
	AllocProgress
}

// JobPath is the API path of a job.
func JobPath(id string) string { return "/v1/job/" + url.PathEscape(id) }

// AllocPath is the API path of an allocation.
func AllocPath(id string) string { return "/v1/allocation/" + url.PathEscape(id) }

// Get reads an API path into a T.
func Get[T any](c *cli.Call, path string, q *api.QueryOptions) (T, error) {
	var value T
	_, err := c.Client.Raw().Query(path, &value, q)
	return value, err
}

// NewestFirst orders allocations by descending create index.
func NewestFirst(a, b *AllocStub) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) }

// PlainStubs drops the fields that Drover adds.
func PlainStubs(allocs []*AllocStub) []*api.AllocationListStub {
	plain := make([]*api.AllocationListStub, len(allocs))
	for i, a := range allocs {
		plain[i] = &a.AllocationListStub
	}
	return plain
}

// Group returns the allocation's task group, which is empty if its job is missing.
func (a *AllocInfo) Group() api.TaskGroup {
	if a.Job == nil {
		return api.TaskGroup{}
	}
	return ptr.Deref(a.Job.LookupTaskGroup(a.TaskGroup))
}

// IsReleased reports whether the allocation's resources are free, as they also are once
// its node is declared lost. For upstream it goes by the client status.
func (a *AllocStub) IsReleased() bool {
	if a.Released != nil {
		return *a.Released
	}
	return slices.Contains([]string{api.AllocClientStatusComplete, api.AllocClientStatusFailed, api.AllocClientStatusLost}, a.ClientStatus)
}

// Unreachable reports whether the allocation's node stopped heartbeating.
func (a *AllocStub) Unreachable() bool {
	return a.ClientStatus == api.AllocClientStatusLost || a.ClientStatus == api.AllocClientStatusUnknown
}

// Wanted reports whether the servers want the allocation to run.
func (a *AllocStub) Wanted() bool { return a.DesiredStatus == api.AllocDesiredStatusRun }
