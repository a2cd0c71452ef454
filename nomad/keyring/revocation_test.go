package keyring

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state/statetest"
	"github.com/drover/drover/rpc"
)

// workload is an allocation on the node "n", with the main task "t" and the poststop task "last".
type workload struct {
	*statetest.World
	job   *model.Job
	alloc string
}

func workloadSpec(lostAfter time.Duration) *api.Job {
	spec := statetest.Spec("web", api.JobTypeService, 1)
	spec.Namespace = new("team")
	group := spec.TaskGroups[0]
	last := *group.Tasks[0]
	last.Name, last.Lifecycle = "last", &api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop}
	group.Tasks = append(group.Tasks, &last)
	if lostAfter > 0 {
		group.Disconnect = &api.DisconnectStrategy{LostAfter: &lostAfter}
	}
	return spec
}

func (w workload) stop()            { w.Do(&model.StopJob{Job: w.job.JobKey}) }
func (w workload) purgeJob()        { w.Do(&model.StopJob{Job: w.job.JobKey, Purge: true}) }
func (w workload) submitAgain()     { w.Register(workloadSpec(0)) }
func (w workload) confirm()         { w.Report(w.alloc, api.AllocClientStatusComplete) }
func (w workload) collect()         { w.Do(&model.Collect{Allocs: []string{w.alloc}}) }
func (w workload) silence()         { w.Do(&model.ExpireNodes{NodeIDs: []string{"n"}}) }
func (w workload) register()        { w.AddNode("n") }
func (w workload) purgeNode()       { w.Do(&model.PurgeNode{NodeID: "n"}) }
func (w workload) addNamespace()    { w.Do(&model.PutNamespace{Namespace: api.Namespace{Name: "team"}}) }
func (w workload) deleteNamespace() { w.Do(&model.DeleteNamespace{Name: "team"}) }

func TestIdentityEndsWithItsRight(t *testing.T) {
	type steps []func(workload)
	for name, each := range map[string]struct {
		lostAfter      time.Duration
		steps          steps
		main, poststop bool
	}{
		"running":               {0, nil, true, true},
		"stopping":              {0, steps{workload.stop}, true, true},
		"stopped":               {0, steps{workload.stop, workload.confirm}, false, false},
		"collected":             {0, steps{workload.silence, workload.collect, workload.register}, false, false},
		"job purged":            {0, steps{workload.purgeJob}, false, true},
		"job submitted again":   {0, steps{workload.purgeJob, workload.submitAgain}, false, true},
		"namespace deleted":     {0, steps{workload.purgeJob, workload.deleteNamespace}, false, false},
		"namespace made again":  {0, steps{workload.purgeJob, workload.deleteNamespace, workload.addNamespace}, false, false},
		"lost":                  {0, steps{workload.silence}, false, false},
		"lost, node returned":   {0, steps{workload.silence, workload.register}, false, true},
		"node purged":           {0, steps{workload.purgeNode}, false, false},
		"node's ID taken":       {0, steps{workload.purgeNode, workload.register}, false, false},
		"disconnected":          {time.Hour, steps{workload.silence}, true, true},
		"reconnected":           {time.Hour, steps{workload.silence, workload.register}, true, true},
		"disconnected, purged":  {time.Hour, steps{workload.silence, workload.purgeJob}, false, false},
		"disconnected, no node": {time.Hour, steps{workload.silence, workload.purgeNode}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := workload{World: statetest.New(t)}
			w.addNamespace()
			w.register()
			w.job = w.Register(workloadSpec(each.lostAfter))
			w.alloc = w.Place(w.job, "n")
			w.Report(w.alloc, api.AllocClientStatusRunning)
			node, s := w.View().Node("n"), New(core.New(w.Store, nil, nil, nil), Config{})
			for _, step := range each.steps {
				step(w)
			}
			for task, valid := range map[string]bool{"t": each.main, "last": each.poststop} {
				must.Eq(t, valid, w.View().CheckTaskIdentity(w.alloc, task) == nil, must.Sprint(task))
				// An identity that is not defined is looked for only once the node may have it.
				_, err := s.signIdentity(t.Context(), node, &rpc.IdentityRequest{AllocID: w.alloc, Task: task, Name: "undefined"})
				must.Eq(t, valid, model.KindOf(err) != model.Denied, must.Sprint(task))
			}
		})
	}
}
