package tasks

import "github.com/drover/drover/agent/httpapi"

func (d Deps) getHostUsage(r *httpapi.Request) (any, error) { return d.Client.HostUsage(r.Context()) }

func (d Deps) getAllocUsage(r *httpapi.Request) (any, error) {
	used, err := d.Client.AllocUsage(r.Context(), r.ID(), r.Param("task"))
	return used, httpapi.AsClientError(err)
}
