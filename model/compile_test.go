package model

import (
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

func twoGroupSpec() *api.Job {
	rule := func(name string) []*api.Constraint { return []*api.Constraint{{LTarget: name}} }
	first := &api.TaskGroup{
		Name: new("first"), Count: new(3), Constraints: rule("group"),
		EphemeralDisk: &api.EphemeralDisk{SizeMB: new(300), Migrate: new(true)},
		Networks:      []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: "http"}}}},
		Volumes:       map[string]*api.VolumeRequest{"z": {Type: "csi"}, "a": {Type: "csi", PerAlloc: true}, "h": {Type: "host"}},
		Tasks: []*api.Task{
			{Name: "main", Constraints: rule("task"), Resources: &api.Resources{CPU: new(100), MemoryMB: new(64), SecretsMB: new(2)}},
			{Name: "last", Lifecycle: &api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop, Sidecar: true}, Resources: &api.Resources{
				CPU: new(100), Cores: new(2), MemoryMB: new(10),
				Networks: []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "admin", Value: 81}}}},
			}},
		},
	}
	return &api.Job{Type: new(api.JobTypeService), Constraints: rule("job"), TaskGroups: []*api.TaskGroup{first, {Name: new("second")}}}
}

func TestGroupsHavePlainValues(t *testing.T) {
	job := &Job{Spec: twoGroupSpec()}
	group := (&Allocation{Job: job, GroupName: "first"}).Group()
	must.Eq(t, 3, group.Count)
	must.True(t, group.KeepsDisk && group.HasPerAllocVolume)
	must.Eq(t, []string{"a", "z"}, group.CSIVolumes)
	must.Len(t, 1, group.HostVolumes)
	must.False(t, group.Task("last").Sidecar)
	must.Eq(t, Demand{
		Amounts: Amounts{AllocSlots: 1, CPUMHz: 100, MemoryMB: 76, DiskMB: 300}, Cores: 2,
		Ports:  []Port{{Label: "admin", Value: 81, Static: true, Task: "last"}, {Label: "http"}},
		Phases: []Demand{{}, {Amounts: Amounts{CPUMHz: 100, MemoryMB: 66}}, {Amounts: Amounts{MemoryMB: 10}, Cores: 2}},
	}, group.Demand)
	must.Eq(t, []*Constraint{
		{api.Constraint{LTarget: "job"}, true}, {api.Constraint{LTarget: "group"}, false}, {api.Constraint{LTarget: "task"}, false},
	}, slices.Collect(group.Constraints()))

	bare := job.Group("second")
	must.False(t, bare.Update.Defined || bare.Migrate.Defined)
	must.Eq(t, DisconnectPolicy{Replace: true, Reconcile: api.ReconcileOptionBestScore}, bare.Disconnect)
	must.Nil(t, job.Group("third"))
}

func TestAJobIsCompiledOnceAndNeverStoredSo(t *testing.T) {
	job := &Job{Spec: twoGroupSpec()}
	stored := Hash(job)
	var seen [8]*Group
	var readers sync.WaitGroup
	for i := range seen {
		readers.Go(func() { job.Clone(); seen[i] = job.Group("first") })
	}
	readers.Wait()
	for _, group := range seen {
		must.True(t, group == job.Clone().Groups()[0])
	}
	must.Eq(t, stored, Hash(job))
	must.Eq(t, 3, Copy(job).Group("first").Count)
}

func TestACloneWithAnotherSpecIsCompiledAgain(t *testing.T) {
	job := &Job{Spec: twoGroupSpec()}
	must.Eq(t, api.JobTypeService, job.Type())
	clone := job.Clone()
	clone.Spec = &api.Job{Type: new(api.JobTypeBatch)}
	must.Eq(t, api.JobTypeBatch, clone.Type())
	must.Eq(t, api.JobTypeService, job.Type())
}

func TestASpecWithHolesCompiles(t *testing.T) {
	must.Eq(t, "", new(Job).Type())
	job := &Job{Spec: &api.Job{
		Periodic: new(api.PeriodicConfig), Constraints: []*api.Constraint{nil}, Affinities: []*api.Affinity{nil},
		Spreads: []*api.Spread{nil, {SpreadTarget: []*api.SpreadTarget{nil}}},
		TaskGroups: []*api.TaskGroup{nil, {
			Tasks: []*api.Task{nil}, Networks: []*api.NetworkResource{nil}, Volumes: map[string]*api.VolumeRequest{"v": nil},
			Update: new(api.UpdateStrategy), Migrate: new(api.MigrateStrategy),
		}},
	}}
	must.Len(t, 2, job.Groups())
}

func TestCloneCopiesEveryField(t *testing.T) {
	job := &Job{
		JobKey: JobKey{"ns", "id"}, Spec: new(api.Job), SpecHash: "hash", Version: 1, Stop: true, Stable: true,
		Tag: new(api.JobVersionTag), SubmitTime: time.Unix(1, 0), TokenID: "token", ScalingIDs: map[string]string{"g": "id"},
		CreateIndex: 2, RunIndex: 3, JobModifyIndex: 4, ModifyIndex: 5,
	}
	job.compiled()
	for field, value := range reflect.ValueOf(job).Elem().Fields() {
		must.False(t, value.IsZero(), must.Sprintf("set %s in this test and in Clone", field.Name))
	}
	must.True(t, reflect.DeepEqual(job, job.Clone()))
}
