package tasks

import "github.com/drover/drover/agent/httpapi"

type rollbackRequest struct {
	// Plugins also stops the allocations of CSI plugins.
	Plugins bool
}

type rollbackAnswer struct {
	// Stopping has the IDs of the allocations that have yet to end.
	Stopping []string
}

func (d Deps) rollBack(_ *httpapi.Request, in *rollbackRequest) (any, error) {
	left, err := d.Client.RollBack(in.Plugins)
	answer := rollbackAnswer{Stopping: []string{}}
	for _, alloc := range left {
		answer.Stopping = append(answer.Stopping, alloc.ID)
	}
	return answer, err
}

func (d Deps) cancelRollback(*httpapi.Request) (any, error) { return nil, d.Client.CancelRollback() }
