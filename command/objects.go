package command

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// jobInfo is a job with what Drover adds to it.
type jobInfo struct {
	api.Job
	WaitingFor string `json:",omitempty"`
}

func (j *jobInfo) id() string        { return deref(j.ID) }
func (j *jobInfo) namespace() string { return deref(j.Namespace) }

// allocProgress is what Drover adds to allocations and their stubs.
type allocProgress struct {
	Released   *bool  `json:",omitempty"` // nil from upstream
	WaitingFor string `json:",omitempty"`
}

type allocInfo struct {
	api.Allocation
	allocProgress
}

type allocStub struct {
	api.AllocationListStub
	allocProgress
}

func jobPath(id string) string   { return "/v1/job/" + url.PathEscape(id) }
func allocPath(id string) string { return "/v1/allocation/" + url.PathEscape(id) }

// get reads a path into a T.
func get[T any](c *call, path string, q *api.QueryOptions) (T, error) {
	var value T
	_, err := c.client.Raw().Query(path, &value, q)
	return value, err
}

// statusCode returns the HTTP status behind an error, or 0 if no answer came.
func statusCode(err error) int {
	response, _ := errors.AsType[api.UnexpectedResponseError](err)
	return response.StatusCode()
}

func isNotFound(err error) bool { return statusCode(err) == http.StatusNotFound }

// jobAllocs lists a job's allocations, newest first.
func (c *call) jobAllocs(namespace, jobID string, all bool) ([]*allocStub, error) {
	allocs, err := get[[]*allocStub](c, jobPath(jobID)+"/allocations?all="+strconv.FormatBool(all), c.query(namespace))
	if err != nil {
		return nil, failf("Error querying job allocations: %w", err)
	}
	slices.SortStableFunc(allocs, newestFirst)
	return allocs, nil
}

func newestFirst(a, b *allocStub) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) }

func plainStubs(allocs []*allocStub) []*api.AllocationListStub {
	plain := make([]*api.AllocationListStub, len(allocs))
	for i, a := range allocs {
		plain[i] = &a.AllocationListStub
	}
	return plain
}
