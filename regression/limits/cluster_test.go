package limits

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
	"github.com/drover/drover/scheduler/jobdiff"
)

// cluster is a leader's store and scheduler, with one node, and without raft.
type cluster struct {
	t      testing.TB
	store  *state.Store
	index  uint64
	now    time.Time
	random *rand.Rand
	node   model.NodeFacts
}

func newCluster(t testing.TB, maxAllocs int) *cluster {
	const plenty = 1 << 30
	healthy := api.DriverInfo{Detected: true, Healthy: true}
	c := &cluster{t: t, store: state.New(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(1, 1))}
	c.node = model.NodeFacts{
		ID: "n", Name: "n", Datacenter: "dc1", Pool: api.NodePoolDefault, MaxAllocs: maxAllocs,
		Attributes: map[string]string{
			"kernel.name": "linux", "os.signals": "SIGINT,SIGHUP,SIGTERM", "nomad.service_discovery": "true",
			"nomad.version": "1.11.3", "consul.version": "1.20.0", "vault.version": "1.20.0",
		},
		Meta:           map[string]string{"rack": "r1"},
		Drivers:        map[string]api.DriverInfo{"raw_exec": healthy, "exec": healthy, "java": healthy, "docker": healthy, "podman": healthy},
		Total:          model.Capacity{CPU: plenty, MemoryMB: plenty, DiskMB: plenty, Cores: []uint16{0, 1}},
		Addresses:      []model.NodeAddress{{Network: model.DefaultNetwork, Device: "lo", IP: "127.0.0.1", CIDR: "127.0.0.1/32"}},
		MinDynamicPort: 20000, MaxDynamicPort: 32000, NetworkModes: []string{"bridge", "none"},
		HostVolumes: map[string]model.HostVolume{"data": {}},
	}
	must.NoError(t, c.apply(&model.InitCluster{}))
	must.NoError(t, c.apply(&model.RegisterNode{Facts: c.node}))
	return c
}

func (c *cluster) apply(cmd model.Command) error {
	c.index++
	entry, err := model.EncodeCommand(model.Stamp{Time: c.now, Seed: strconv.FormatUint(c.index, 10)}, cmd)
	must.NoError(c.t, err)
	stamp, cmd, err := model.DecodeCommand(entry)
	must.NoError(c.t, err)
	_, err = c.store.Apply(c.index, stamp, cmd)
	return err
}

func keyOf(spec *api.Job) model.JobKey { return model.JobKey{Namespace: *spec.Namespace, ID: *spec.ID} }

// register stores and places an admitted job, and returns all its allocations.
func (c *cluster) register(spec *api.Job) ([]*model.Allocation, error) {
	if err := c.apply(&model.RegisterJob{Spec: spec, SpecHash: model.Hash(spec), Trigger: model.TriggerJobRegister, KeepVersions: 6}); err != nil {
		return nil, err
	}
	view := c.store.View()
	if due := view.PendingEvals(); len(due) > 0 {
		if plan := scheduler.NewRound(view, c.now, c.random).Evaluate(keyOf(spec), due); plan != nil {
			must.NoError(c.t, c.apply(&model.CommitPlans{Plans: []*model.Plan{plan}}))
		}
	}
	return c.store.View().AllocsByJob(keyOf(spec)), nil
}

// plan does what "job plan" does with an admitted job.
func (c *cluster) plan(spec *api.Job) *api.JobDiff {
	view := c.store.View().Unwatched()
	var stored *api.Job
	if job := view.Job(keyOf(spec)); job != nil {
		stored = job.Spec
	}
	preview := scheduler.Preview(view, c.now, c.random, &model.Job{JobKey: keyOf(spec), Spec: spec, SpecHash: model.Hash(spec)})
	return jobdiff.Plan(stored, spec, preview.Annotations.DesiredTGUpdates)
}
