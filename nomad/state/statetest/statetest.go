// Package statetest drives a real state store in tests, with a clock of their own.
package statetest

import (
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// World is a store and the log that made it.
type World struct {
	*state.Store
	Now time.Time
	// Log holds the encoded commands. The first has index 1.
	Log [][]byte

	t      must.T
	placed int
}

// New returns a world with a new cluster's settings.
func New(t must.T) *World {
	w := &World{Store: state.New(), Now: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), t: t}
	w.Do(&model.InitCluster{})
	return w
}

// Try applies a command as raft would, through its encoding.
func (w *World) Try(cmd model.Command) (model.Outcome, error) {
	entry, err := model.EncodeCommand(model.Stamp{Time: w.Now, Seed: strconv.Itoa(len(w.Log))}, cmd)
	must.NoError(w.t, err)
	w.Log = append(w.Log, entry)
	stamp, decoded, err := model.DecodeCommand(entry)
	must.NoError(w.t, err)
	return w.Apply(uint64(len(w.Log)), stamp, decoded)
}

// Do is Try for a command that must succeed.
func (w *World) Do(cmd model.Command) model.Outcome {
	w.t.Helper()
	outcome, err := w.Try(cmd)
	must.NoError(w.t, err)
	return outcome
}

// Facts describes a node with room for many small allocations.
func Facts(id string) model.NodeFacts {
	return model.NodeFacts{
		ID: id, Name: id, Datacenter: "dc1", Pool: api.NodePoolDefault,
		Attributes:     map[string]string{"driver.raw_exec": "1"},
		Drivers:        map[string]api.DriverInfo{"raw_exec": {Detected: true, Healthy: true}},
		Total:          model.Capacity{CPU: 100_000, MemoryMB: 1 << 20, DiskMB: 1 << 24},
		Addresses:      []model.NodeAddress{{Network: model.DefaultNetwork, Device: "lo", IP: "127.0.0.1", CIDR: "127.0.0.1/32"}},
		MinDynamicPort: 20000, MaxDynamicPort: 32000,
	}
}

// AddNode registers a node, or brings it back.
func (w *World) AddNode(id string) { w.Do(&model.RegisterNode{Facts: Facts(id), SecretHash: "hash"}) }

// Key names a job in the default namespace.
func Key(id string) model.JobKey { return model.JobKey{Namespace: api.DefaultNamespace, ID: id} }

// Spec returns a job with one group, "g", of one task, "t".
func Spec(id, jobType string, count int) *api.Job {
	task := &api.Task{Name: "t", Driver: "raw_exec", Config: map[string]any{"command": "/bin/true"}}
	return &api.Job{ID: &id, Type: &jobType, TaskGroups: []*api.TaskGroup{{Name: new("g"), Count: &count, Tasks: []*api.Task{task}}}}
}

// Registration admits a job and returns the command that stores it.
func (w *World) Registration(spec *api.Job) *model.RegisterJob {
	w.t.Helper()
	admitted, err := admit.Job(spec, admit.Options{})
	must.NoError(w.t, err)
	admitted.Spec.Stop = nil
	return &model.RegisterJob{Spec: admitted.Spec, SpecHash: model.Hash(admitted.Spec), Trigger: model.TriggerJobRegister, KeepVersions: 3}
}

// Register admits and stores a job.
func (w *World) Register(spec *api.Job) *model.Job { return w.Do(w.Registration(spec)).Job }

// NewAlloc returns an allocation of group "g" that holds port 80, ready for a plan.
func (w *World) NewAlloc(job *model.Job, nodeID string) *model.Allocation {
	w.placed++
	return &model.Allocation{
		ID: fmt.Sprintf("alloc-%d", w.placed), Namespace: job.Namespace, JobID: job.ID, JobModifyIndex: job.JobModifyIndex,
		GroupName: "g", NodeID: nodeID, NodeName: nodeID, Desired: api.AllocDesiredStatusRun,
		Resources: model.Resources{
			Tasks: map[string]model.TaskResources{"t": {CPU: 100, MemoryMB: 300}},
			Ports: []model.Port{{Label: "http", Value: 80, HostIP: "127.0.0.1"}},
		},
	}
}

// Commit applies a plan for the job, and reports whether it held.
func (w *World) Commit(job *model.Job, plan model.Plan) bool {
	plan.Job, plan.JobModifyIndex = job.JobKey, job.JobModifyIndex
	return w.Do(&model.CommitPlans{Plans: []*model.Plan{&plan}}).Refused == 0
}

// Place stores a new allocation and returns its ID.
func (w *World) Place(job *model.Job, nodeID string, awaits ...string) string {
	w.t.Helper()
	alloc := w.NewAlloc(job, nodeID)
	alloc.Awaits = awaits
	must.True(w.t, w.Commit(job, model.Plan{Place: []*model.Allocation{alloc}}))
	return alloc.ID
}

// Observe reports a changed observation from the allocation's node.
func (w *World) Observe(id string, change func(*model.Observation)) {
	alloc := w.View().Alloc(id)
	seen := alloc.Observed
	seen.Seq++
	change(&seen)
	w.Do(&model.ReportAllocs{NodeID: alloc.NodeID, Allocs: map[string]model.Observation{id: seen}})
}

// Report has the node report a client status. Complete and failed release.
func (w *World) Report(id, status string) {
	w.Observe(id, func(seen *model.Observation) {
		seen.Status = status
		seen.Released = status == api.AllocClientStatusComplete || status == api.AllocClientStatusFailed
	})
}

// Judge has the node report that the allocation runs, and whether it is healthy.
func (w *World) Judge(id string, healthy bool) {
	w.Observe(id, func(seen *model.Observation) {
		seen.Status = api.AllocClientStatusRunning
		seen.Health = &model.Health{DeploymentID: w.View().Alloc(id).DeploymentID, Healthy: healthy, Time: w.Now}
	})
}

// CloseEvals completes every pending evaluation, as a scheduler with nothing to do would.
func (w *World) CloseEvals() {
	for _, eval := range w.View().PendingEvals() {
		done := *eval
		done.Status = api.EvalStatusComplete
		plan := &model.Plan{Job: model.EvalJob(eval), Evals: []*model.Evaluation{&done}}
		if job := w.View().Job(plan.Job); job != nil {
			plan.JobModifyIndex = job.JobModifyIndex
		}
		w.Do(&model.CommitPlans{Plans: []*model.Plan{plan}})
	}
}
