package httpapi

var _ = addRoutes([]route{
	{get, "client/stats?node_id", namedNode, nodeRead, getHostUsage},
	{get, "client/allocation/:id/stats?task", allocNode, readJob, getAllocUsage},
})

func getHostUsage(r *request) (any, error) { return r.Client.HostUsage(r.ctx()) }

func getAllocUsage(r *request) (any, error) {
	used, err := r.Client.AllocUsage(r.ctx(), r.id(), r.param("task"))
	return used, blameCaller(err)
}
