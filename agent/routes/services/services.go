package services

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/nomad/state"
)

// listServices gives each namespace's names, each with the tags of all its registrations.
func listServices(r *httpapi.Request, v *state.View) (any, error) {
	matches, err := httpapi.ParseFilter(r.Param("filter"))
	if err != nil {
		return nil, err
	}
	rows := v.ServicesByNamespace(r.Namespace())
	if r.Namespace() == api.AllNamespacesNamespace {
		rows = v.Services()
	}
	list := []*api.ServiceRegistrationListStub{}
	var space *api.ServiceRegistrationListStub
	var service *api.ServiceRegistrationStub
	for row := range rows {
		if !r.InScope(row.Namespace) {
			continue
		}
		if ok, err := matches(func() any { return row }); err != nil {
			return nil, err
		} else if !ok || !strings.HasPrefix(row.ServiceName, r.Param("prefix")) {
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

func pageServices(r *httpapi.Request, rows []*api.ServiceRegistration) (any, error) {
	itself := func(row *api.ServiceRegistration) any { return row }
	return httpapi.Listing[*api.ServiceRegistration]{
		Position: func(row *api.ServiceRegistration) httpapi.Position {
			return httpapi.Position{Namespace: row.Namespace, ID: row.ID}
		},
		Full: itself, Stub: itself,
	}.Page(r, rows)
}

func getService(r *httpapi.Request, v *state.View) (any, error) {
	rows := v.ServicesByName(r.Namespace(), r.ID())
	if r.Namespace() == api.AllNamespacesNamespace {
		rows = httpapi.Select(v.Services(), func(row *api.ServiceRegistration) bool { return row.ServiceName == r.ID() && r.InScope(row.Namespace) })
	}
	page, err := pageServices(r, rows)
	if err != nil || r.Param("choose") == "" {
		return page, err
	}
	rows = rows[:0]
	for _, row := range page.([]any) {
		rows = append(rows, row.(*api.ServiceRegistration))
	}
	if v.Settings().Takeover != nil {
		return chooseServices(rows, r.Param("choose"), rankAsBefore)
	}
	return chooseServices(rows, r.Param("choose"), rankByID)
}

func rankByID(row *api.ServiceRegistration, key string) []byte {
	rank := sha256.Sum256([]byte(key + "\x00" + row.ID))
	return rank[:]
}

// rankAsBefore picks what upstream picks, since another choice would restart the tasks that were taken over.
func rankAsBefore(row *api.ServiceRegistration, key string) []byte {
	text := row.AllocID + row.ID + row.Namespace + row.Address + row.ServiceName + strings.Join(row.Tags, "") + key
	rank := md5.Sum(append(binary.BigEndian.AppendUint64(nil, uint64(row.Port)), text...))
	return rank[:]
}

// chooseServices is rendezvous hashing: a key keeps its choice while other registrations come and go.
func chooseServices(rows []*api.ServiceRegistration, choose string, rank func(*api.ServiceRegistration, string) []byte) ([]*api.ServiceRegistration, error) {
	number, key, _ := strings.Cut(choose, "|")
	wanted, err := strconv.Atoi(number)
	if err != nil || wanted < 0 || key == "" {
		return nil, httpapi.BadRequest("failed to choose services: Parameter for choose must be in form '<number>|<key>'")
	}
	ranks := make(map[*api.ServiceRegistration][]byte, len(rows))
	for _, row := range rows {
		ranks[row] = rank(row, key)
	}
	slices.SortFunc(rows, func(a, b *api.ServiceRegistration) int {
		return cmp.Or(bytes.Compare(ranks[a], ranks[b]), cmp.Compare(a.Namespace, b.Namespace))
	})
	return append([]*api.ServiceRegistration{}, rows[:min(wanted, len(rows))]...), nil
}

func (d Deps) deleteService(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Nodes.DeleteServiceRegistration(r.Namespace(), r.PathValues[0], r.PathValues[1]))
}

func listAllocServices(r *httpapi.Request, v *state.View) (any, error) {
	if v.Alloc(r.ID()) == nil {
		return nil, httpapi.NotFound("allocation not found")
	}
	return pageServices(r, v.ServicesByAlloc(r.ID()))
}

func listJobServices(r *httpapi.Request, v *state.View) (any, error) {
	if v.Job(r.JobKey()) == nil {
		return nil, httpapi.NotFound("job not found")
	}
	return pageServices(r, v.ServicesByJob(r.JobKey()))
}

func (d Deps) getAllocChecks(r *httpapi.Request) (any, error) {
	return d.Client.Checks(r.Context(), r.ID())
}
