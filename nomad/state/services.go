package state

import (
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const byRegistrant = "registrant"

// services is the catalog of the nomad provider. It follows what allocations
// report, and has rows of its own so that a reader wakes only for its service.
var services = &table.Table[api.ServiceRegistration]{
	Name:     "services",
	Key:      func(s *api.ServiceRegistration) string { return key(s.Namespace, s.ServiceName, s.ID) },
	Modified: func(s *api.ServiceRegistration) uint64 { return s.ModifyIndex },
	Indexes: map[string]func(*api.ServiceRegistration) []string{
		byJob:        func(s *api.ServiceRegistration) []string { return []string{key(s.Namespace, s.JobID)} },
		byRegistrant: func(s *api.ServiceRegistration) []string { return []string{key(s.AllocID)} },
	},
}

// Services yields every registration, by namespace, name and ID.
func (v *View) Services() iter.Seq[*api.ServiceRegistration] {
	return services.Scan(v.txn, primary, "")
}

// ServicesByNamespace yields a namespace's registrations, by name and ID.
func (v *View) ServicesByNamespace(namespace string) iter.Seq[*api.ServiceRegistration] {
	return services.Scan(v.txn, primary, key(namespace))
}

// ServicesByName returns one service's registrations, by ID.
func (v *View) ServicesByName(namespace, name string) []*api.ServiceRegistration {
	return slices.Collect(services.Scan(v.txn, primary, key(namespace, name)))
}

// ServicesByJob returns the registrations of a job's allocations.
func (v *View) ServicesByJob(job model.JobKey) []*api.ServiceRegistration {
	return slices.Collect(services.Scan(v.txn, byJob, jobKey(job)))
}

// ServicesByAlloc returns an allocation's registrations.
func (v *View) ServicesByAlloc(id string) []*api.ServiceRegistration {
	return slices.Collect(services.Scan(v.txn, byRegistrant, key(id)))
}

// servicesFollowAlloc writes only what changed, so a registration that an operator deleted stays away.
func servicesFollowAlloc(w *write, before, after *model.Allocation) {
	old, now := before.Offered(), after.Offered()
	for _, instance := range old {
		stays := slices.ContainsFunc(now, func(s model.ServiceInstance) bool { return s.ID == instance.ID && s.Name == instance.Name })
		if stays {
			continue
		}
		if row := services.Get(w.txn, key(before.Namespace, instance.Name, instance.ID)); row != nil && row.AllocID == before.ID {
			services.Delete(w.txn, row)
		}
	}
	for _, instance := range now {
		if !slices.ContainsFunc(old, instance.Equal) {
			putService(w, after, instance)
		}
	}
}

func putService(w *write, alloc *model.Allocation, instance model.ServiceInstance) {
	row := &api.ServiceRegistration{
		ID: instance.ID, ServiceName: instance.Name, Tags: append([]string{}, instance.Tags...), Address: instance.Address, Port: instance.Port,
		Namespace: alloc.Namespace, JobID: alloc.JobID, AllocID: alloc.ID, NodeID: alloc.NodeID,
		CreateIndex: w.index, ModifyIndex: w.index,
	}
	if node := w.Node(alloc.NodeID); node != nil {
		row.Datacenter = node.Datacenter
	}
	if stored := services.Get(w.txn, services.Key(row)); stored != nil {
		if stored.AllocID != alloc.ID {
			return
		}
		row.CreateIndex = stored.CreateIndex
	}
	services.Put(w.txn, row)
}

func deleteService(w *write, cmd *model.DeleteService) error {
	row := services.Get(w.txn, key(cmd.Namespace, cmd.Name, cmd.ID))
	if row == nil {
		return model.NotFound.Errorf("service registration not found")
	}
	services.Delete(w.txn, row)
	return nil
}
