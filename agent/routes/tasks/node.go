package tasks

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
)

func (d Deps) collectClient(r *httpapi.Request) (any, error) {
	d.Client.CollectAll()
	return nil, nil
}

func (d Deps) getNodeMeta(r *httpapi.Request) (any, error) { return d.Client.Meta(), nil }

func (d Deps) applyNodeMeta(r *httpapi.Request, in *api.NodeMetaApplyRequest) (any, error) {
	if len(in.Meta) == 0 {
		return nil, httpapi.BadRequest("missing required Meta object")
	}
	meta, err := d.Client.ApplyMeta(r.Context(), in.Meta)
	return meta, httpapi.AsClientError(err)
}
