package lookup

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
)

// JobInfo is a job with what Drover adds to it.
type JobInfo struct {
	api.Job
	WaitingFor string `json:",omitempty"`
}

func (j *JobInfo) JobID() string { return ptr.Deref(j.ID) }

func (j *JobInfo) JobNamespace() string { return ptr.Deref(j.Namespace) }

// AllocProgress is what Drover adds to allocations and their stubs.
type AllocProgress struct {
	Released   *bool  `json:",omitempty"` // nil from upstream
	WaitingFor string `json:",omitempty"`
}

type AllocInfo struct {
	api.Allocation
	AllocProgress
}

type AllocStub struct {
	api.AllocationListStub
	AllocProgress
}

func JobPath(id string) string { return "/v1/job/" + url.PathEscape(id) }

func AllocPath(id string) string { return "/v1/allocation/" + url.PathEscape(id) }

// Get reads a path into a T.
func Get[T any](c *cli.Call, path string, q *api.QueryOptions) (T, error) {
	var value T
	_, err := c.Client.Raw().Query(path, &value, q)
	return value, err
}

func NewestFirst(a, b *AllocStub) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) }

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

// IsReleased reports whether the servers hold nothing for the allocation. That
// includes one whose node they gave up on.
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

func (a *AllocStub) Wanted() bool { return a.DesiredStatus == api.AllocDesiredStatusRun }
