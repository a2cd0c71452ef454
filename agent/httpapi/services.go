package httpapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/state"
)

var readServices = readJob.orWorkload().in(listedNamespaces)

var _ = addRoutes([]route{
	{get, "services", leaderOrStale, readServices, reading(listServices)},
	{get, "service/:name?choose", leaderOrStale, readServices, reading(getService)},
	{del, "service/:name/*id", leader, submitOr("delete-service-registration"), deleteService},
	{get, "job/*id/services", leaderOrStale, readJob, reading(listJobServices)},
	{get, "allocation/:id/services", leaderOrStale, readJob.of(theAlloc), reading(listAllocServices)},
	{get, "allocation/:id/checks", allocNode, readJob, getAllocChecks},
	{get, "client/allocation/:id/checks", allocNode, readJob, getAllocChecks},
})

// listServices gives each namespace's names, each with the tags of all its registrations.
func listServices(r *request, v *state.View) (any, error) {
	matches, err := parseFilter(r.param("filter"))
	if err != nil {
		return nil, err
	}
	rows := v.ServicesByNamespace(r.namespace())
	if r.namespace() == api.AllNamespacesNamespace {
		rows = v.Services()
	}
	list := []*api.ServiceRegistrationListStub{}
	var space *api.ServiceRegistrationListStub
	var service *api.ServiceRegistrationStub
	for row := range rows {
		if !r.covers(row.Namespace) {
			continue
		}
		if ok, err := matches(func() any { return row }); err != nil {
			return nil, err
		} else if !ok || !strings.HasPrefix(row.ServiceName, r.param("prefix")) {
			continue
		}
		if space == nil || space.Namespace != row.Namespace {
			space, service = &api.ServiceRegistrationListStub{Namespace: row.Namespace}, nil
			list = append(list, space)
		}
		if service == nil || service.ServiceName != row.ServiceName {
			service = &api.ServiceRegistrationStub{ServiceName: row.ServiceName, Tags: []string{}}
			space.Services = append(space.Services, service)
		}
		service.Tags = append(service.Tags, row.Tags...)
	}
	for _, space := range list {
		for _, service := range space.Services {
			slices.Sort(service.Tags)
			service.Tags = slices.Compact(service.Tags)
		}
	}
	return list, nil
}

func pageServices(r *request, rows []*api.ServiceRegistration) (any, error) {
	itself := func(row *api.ServiceRegistration) any { return row }
	return listing[*api.ServiceRegistration]{
		position: func(row *api.ServiceRegistration) position { return position{namespace: row.Namespace, id: row.ID} },
		whole:    itself, stub: itself,
	}.page(r, rows)
}

func getService(r *request, v *state.View) (any, error) {
	rows := v.ServicesByName(r.namespace(), r.id())
	if r.namespace() == api.AllNamespacesNamespace {
		rows = keep(v.Services(), func(row *api.ServiceRegistration) bool { return row.ServiceName == r.id() && r.covers(row.Namespace) })
	}
	page, err := pageServices(r, rows)
	if err != nil || r.param("choose") == "" {
		return page, err
	}
	rows = rows[:0]
	for _, row := range page.([]any) {
		rows = append(rows, row.(*api.ServiceRegistration))
	}
	return chooseServices(rows, r.param("choose"))
}

// chooseServices is rendezvous hashing: a key keeps its choice while other registrations come and go.
func chooseServices(rows []*api.ServiceRegistration, choose string) ([]*api.ServiceRegistration, error) {
	number, key, _ := strings.Cut(choose, "|")
	wanted, err := strconv.Atoi(number)
	if err != nil || wanted < 0 || key == "" {
		return nil, badRequest("failed to choose services: Parameter for choose must be in form '<number>|<key>'")
	}
	ranks := make(map[*api.ServiceRegistration][]byte, len(rows))
	for _, row := range rows {
		rank := sha256.Sum256([]byte(key + "\x00" + row.ID))
		ranks[row] = rank[:]
	}
	slices.SortFunc(rows, func(a, b *api.ServiceRegistration) int {
		return cmp.Or(bytes.Compare(ranks[a], ranks[b]), cmp.Compare(a.Namespace, b.Namespace))
	})
	return append([]*api.ServiceRegistration{}, rows[:min(wanted, len(rows))]...), nil
}

func deleteService(r *request) (any, error) {
	return r.indexOnly(r.Server.Nodes.DeleteServiceRegistration(r.namespace(), r.path[0], r.path[1]))
}

func listAllocServices(r *request, v *state.View) (any, error) {
	if v.Alloc(r.id()) == nil {
		return nil, notFound("allocation not found")
	}
	return pageServices(r, v.ServicesByAlloc(r.id()))
}

func listJobServices(r *request, v *state.View) (any, error) {
	if v.Job(r.jobKey()) == nil {
		return nil, errJobNotFound
	}
	return pageServices(r, v.ServicesByJob(r.jobKey()))
}

func getAllocChecks(r *request) (any, error) { return r.Client.Checks(r.ctx(), r.id()) }
