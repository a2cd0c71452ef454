package nomad_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
)

var (
	seeds     = flag.Uint64("seeds", 6, "how many random histories to run")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first random history")
)

// A seed fixes the choices of a history, but neither IDs nor the order of
// goroutines, so a failure may take a few runs to show again.
func TestRandomHistoriesSettle(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inCluster(t, 3, func(c *cluster) {
				h := newHistory(c, seed)
				go c.watchDeadlines(c.t.Context())
				for range 3 {
					for range 15 {
						h.step()
					}
					c.note("mend and settle")
					c.mend()
					c.settle()
					if c.check(); c.t.Failed() {
						return
					}
				}
			})
		})
	}
}

// shape is the little that varies between the jobs of these tests.
type shape struct {
	Name, Type            string
	Count, Memory, Port   int
	Priority, Release     int
	Parallel, Canary      int
	AutoPromote, Revert   bool
	Crashes, Slow, Apart  bool
	LostAfter, StopAfter  time.Duration
	Reconcile             string
	Irreplaceable, Sticky bool
	// Manual leaves health to the operator. Pair adds a second, smaller group.
	Manual, Pair bool
}

func (s shape) key() model.JobKey { return model.JobKey{Namespace: api.DefaultNamespace, ID: s.Name} }

func (s shape) finishes() bool { return s.Type == api.JobTypeBatch || s.Type == api.JobTypeSysbatch }

func (s shape) everywhere() bool { return s.Type == api.JobTypeSystem || s.Type == api.JobTypeSysbatch }

func (s shape) task() *api.Task {
	task := &api.Task{
		Name: "t", Driver: driverName, Config: map[string]any{"ignore_signals": s.Slow},
		Env:       map[string]string{"RELEASE": fmt.Sprint(s.Release), "EVERYWHERE": fmt.Sprint(s.everywhere()), "CANARIES": fmt.Sprint(s.Canary > 0)},
		Resources: &api.Resources{MemoryMB: &s.Memory},
	}
	if s.finishes() {
		task.Config["run_for"] = "20s"
	}
	if s.Crashes {
		task.Config["run_for"], task.Config["exit_code"] = "1s", 1.0
	}
	return task
}

func (s shape) job() *api.Job {
	job := &api.Job{ID: &s.Name, Type: &s.Type, Priority: &s.Priority, TaskGroups: []*api.TaskGroup{s.group("g")}}
	if second := s; s.Pair {
		second.Memory, second.Port, second.Release, second.Crashes = 100, 0, s.Release/2, false
		job.TaskGroups = append(job.TaskGroups, second.group("h"))
	}
	return job
}

func (s shape) group(name string) *api.TaskGroup {
	group := &api.TaskGroup{
		Name: &name, Count: &s.Count, Tasks: []*api.Task{s.task()},
		RestartPolicy: &api.RestartPolicy{Attempts: new(1), Interval: new(time.Hour), Delay: new(sec), Mode: new("fail")},
		EphemeralDisk: &api.EphemeralDisk{Sticky: &s.Sticky},
	}
	if s.Port > 0 {
		group.Networks = []*api.NetworkResource{{ReservedPorts: []api.Port{{Label: "p", Value: s.Port}}}}
	}
	if s.Apart {
		group.Constraints = []*api.Constraint{{Operand: api.ConstraintDistinctHosts, RTarget: "true"}}
	}
	if !s.everywhere() {
		group.ReschedulePolicy = &api.ReschedulePolicy{Attempts: new(2), Interval: new(24 * time.Hour), Delay: new(5 * sec), DelayFunction: new("constant"), Unlimited: new(false)}
	}
	if !s.finishes() {
		group.Update = &api.UpdateStrategy{
			MaxParallel: &s.Parallel, Canary: &s.Canary, AutoPromote: new(s.AutoPromote && s.Canary > 0), AutoRevert: &s.Revert,
			MinHealthyTime: new(3 * sec), HealthyDeadline: new(20 * sec), ProgressDeadline: new(40 * sec),
		}
		if s.Manual {
			group.Update.HealthCheck = new("manual")
		}
	}
	if s.LostAfter > 0 {
		group.Disconnect = &api.DisconnectStrategy{LostAfter: &s.LostAfter, Replace: new(!s.Irreplaceable), Reconcile: &s.Reconcile}
	} else if s.StopAfter > 0 && !s.everywhere() {
		group.Disconnect = &api.DisconnectStrategy{StopOnClientAfter: &s.StopAfter}
	}
	return group
}

func (c *cluster) run(s shape) {
	c.note("run %+v", s)
	_, _, err := c.server.Jobs.Register(&api.JobRegisterRequest{Job: s.job()})
	must.NoError(c.t, err)
}

// history makes random things happen to a cluster.
type history struct {
	*cluster
	random *rand.Rand
	shapes []*shape
	backup *archive.Archive
}

func pick[T any](h *history, from ...T) (chosen T) {
	if len(from) > 0 {
		chosen = from[h.random.IntN(len(from))]
	}
	return chosen
}

func (h *history) oneIn(n int) bool { return h.random.IntN(n) == 0 }

func newHistory(c *cluster, seed uint64) *history {
	h := &history{cluster: c, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range pick(h, 1, 2, 3, 4) {
		kind := pick(h, api.JobTypeService, api.JobTypeService, api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSystem, api.JobTypeSysbatch)
		s := &shape{
			Name: fmt.Sprint(kind, i), Type: kind, Count: 1, Memory: pick(h, 100, 300, 600), Port: pick(h, 0, 0, 80, 81),
			Priority: pick(h, 50, 50, 70), Parallel: pick(h, 0, 1, 1, 2), AutoPromote: h.oneIn(2), Revert: h.oneIn(2), Slow: h.oneIn(2),
			LostAfter: pick(h, 0, 0, 20*sec, 90*sec), StopAfter: pick(h, 0, 0, 10*sec), Irreplaceable: h.oneIn(4), Sticky: h.oneIn(4),
			Manual: h.oneIn(6), Pair: h.oneIn(3),
			Reconcile: pick(h, api.ReconcileOptionBestScore, api.ReconcileOptionKeepOriginal, api.ReconcileOptionKeepReplacement),
		}
		if !s.everywhere() {
			s.Count, s.Apart = pick(h, 1, 2, 3), h.oneIn(5)
		}
		if s.Parallel > 0 && !s.finishes() {
			s.Canary = pick(h, 0, 0, 1, 2)
		}
		h.shapes = append(h.shapes, s)
		c.run(*s)
	}
	return h
}

func (h *history) step() {
	time.Sleep(pick(h, 0, 0, 0, 100*time.Millisecond, sec, 4*sec, 10*sec, 25*sec))
	pick(h, h.changeJob, h.changeJob, h.operateOnJob, h.operateOnDeployment, h.operateOnNode, h.breakSomething, h.breakSomething)()
}

// did accepts the refusals that an operator could meet.
func (h *history) did(what string, err error) {
	h.note("%s: %v", what, err)
	if err != nil && !slices.Contains([]model.ErrorKind{model.NotFound, model.Conflict, model.Invalid}, model.KindOf(err)) {
		h.t.Errorf("%s: %v", what, err)
	}
}

func (h *history) apply(what string, cmd model.Command) {
	_, err := h.server.Core.Apply(cmd)
	h.did(what, err)
}

func (h *history) changeJob() {
	s := pick(h, h.shapes...)
	switch h.random.IntN(8) {
	case 6:
		s.Pair = !s.Pair
	case 0, 1:
		s.Release, s.Crashes = s.Release+1, h.oneIn(4)
	case 2:
		s.Priority = pick(h, 30, 50, 70)
	case 3:
		s.Memory, s.Port = pick(h, 100, 300, 600), pick(h, 0, 80, 81)
	case 4:
		if !s.everywhere() {
			s.Count = pick(h, 1, 2, 3, 4)
		}
	case 5:
		s.LostAfter, s.Parallel = pick(h, 0, 20*sec, 90*sec), max(pick(h, 0, 1, 2), s.Canary)
	}
	h.run(*s)
}

func (h *history) operateOnJob() {
	s := pick(h, h.shapes...)
	switch h.random.IntN(8) {
	case 6:
		h.apply("force "+s.Name, &model.EvaluateJob{Job: s.key(), ForceReschedule: true})
	case 7:
		if version := pick(h, h.view().JobVersions(s.key())...); version != nil {
			_, _, err := h.server.Jobs.Revert(s.key(), version.Version, nil, "")
			h.did(fmt.Sprintf("revert %s to %d", s.Name, version.Version), err)
		}
	case 0:
		purge := h.oneIn(2)
		_, err := h.server.Jobs.Stop(s.key(), api.DeregisterOptions{Purge: purge})
		if h.did(fmt.Sprintf("stop %s, purge %t", s.Name, purge), err); h.oneIn(2) {
			h.run(*s)
		}
	case 1:
		count := pick[int64](h, 0, 1, 1, 2, 4)
		if s.everywhere() {
			count = min(count, 1)
		}
		_, err := h.server.Jobs.Scale(s.key(), &api.ScalingRequest{Count: &count, Target: map[string]string{"Group": "g"}})
		h.did(fmt.Sprintf("scale %s to %d", s.Name, count), err)
	case 2, 3:
		if alloc := pick(h, h.view().AllocsByJob(s.key())...); alloc != nil {
			_, err := h.server.Jobs.StopAlloc(alloc.ID, model.Transition{})
			h.did("stop alloc "+model.ShortID(alloc.ID), err)
		}
	default:
		h.did("gc", h.server.Admin.CollectGarbage())
	}
}

func (h *history) operateOnDeployment() {
	choice, d := h.random.IntN(6), pick(h, h.view().ActiveDeployments()...)
	switch {
	case d == nil:
	case choice == 0:
		_, err := h.server.Jobs.FailDeployment(d.ID)
		h.did("fail "+d.JobID, err)
	case choice == 1 || d.Status == api.DeploymentStatusPaused:
		pause := d.Status != api.DeploymentStatusPaused
		_, err := h.server.Jobs.PauseDeployment(d.ID, pause)
		h.did(fmt.Sprintf("pause %s %t", d.JobID, pause), err)
	case choice == 2:
		var ids []string
		for _, alloc := range h.view().AllocsByDeployment(d) {
			if alloc.ClientStatus() == api.AllocClientStatusRunning {
				ids = append(ids, alloc.ID)
			}
		}
		_, err := h.server.Jobs.SetAllocHealth(d.ID, ids, nil)
		h.did("call healthy "+d.JobID, err)
	default:
		h.apply("promote "+d.JobID, &model.PromoteDeployment{ID: d.ID})
	}
}

func (h *history) operateOnNode() {
	n := pick(h, h.nodes...)
	switch h.random.IntN(8) {
	case 0, 1:
		spec := &api.DrainSpec{Deadline: pick(h, -1, 0, 0, 30*sec), IgnoreSystemJobs: h.oneIn(3)}
		h.apply(fmt.Sprintf("drain %s %+v", n.name, *spec), &model.SetNodeDrain{NodeID: n.id, Spec: spec})
	case 2:
		h.apply("close "+n.name, &model.SetNodeEligibility{NodeID: n.id})
	case 3:
		h.apply("open "+n.name, &model.SetNodeEligibility{NodeID: n.id, Eligible: true})
	default:
		h.apply("undrain and open "+n.name, &model.SetNodeDrain{NodeID: n.id, MarkEligible: true})
	}
}

func (h *history) breakSomething() {
	n := pick(h, h.nodes...)
	switch h.random.IntN(13) {
	case 9:
		h.saveOrRestore()
	case 8:
		h.cut(n)
		h.apply("cut off and purge "+n.name, &model.PurgeNode{NodeID: n.id})
	case 0, 1, 2:
		if p := pick(h, n.running()...); p.Task != nil {
			h.note("crash %s", model.ShortID(p.Task.ID.AllocID))
			n.driver.Exit(p.Task.ID, driver.Exit{Code: 1})
		}
	case 3:
		h.note("restart the client of %s", n.name)
		h.stopClient(n)
		h.startClient(n)
	case 4:
		reboot := h.oneIn(2)
		h.note("stop the client of %s, reboot %t", n.name, reboot)
		if h.stopClient(n); reboot {
			n.driver.Reboot()
		}
	case 5, 6:
		h.note("cut %s off", n.name)
		h.cut(n)
	case 7:
		h.note("restart the server")
		h.restartServer(pick(h, 0, 30*sec))
	default:
		h.note("mend")
		h.mend()
	}
}

func (h *history) saveOrRestore() {
	if h.backup == nil {
		h.note("save a snapshot")
		var file bytes.Buffer
		_, err := h.server.Replica().SaveArchive(&file)
		must.NoError(h.t, err)
		h.backup, err = archive.Read(&file)
		must.NoError(h.t, err)
		return
	}
	h.note("restore the snapshot")
	// Servers cannot keep a copy apart from one that they have forgotten.
	for _, n := range h.nodes {
		n.beginOutage()
	}
	must.NoError(h.t, h.server.Replica().Restore(h.backup))
	h.backup = nil
	pass(sec)
}
