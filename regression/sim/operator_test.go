package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad"
)

// operator makes requests in order, and repeats each until a leader answers it.
// So once it is idle, its jobs are what the cluster must run.
type operator struct {
	w             *world
	plugins, jobs []*job
	requests      chan request
	unanswered    atomic.Int64
	// releases counts each job's, so that no number comes twice, even after a restore.
	releases map[*job]int
}

type request struct {
	what string
	send func(*nomad.Server) error
}

func (o *operator) all() []*job { return slices.Concat(o.plugins, o.jobs) }

func (o *operator) ask(what string, send func(*nomad.Server) error) {
	o.unanswered.Add(1)
	o.requests <- request{what, send}
}

func (o *operator) work() {
	for r := range o.requests {
		for !o.try(r) {
			time.Sleep(500 * ms)
		}
		o.unanswered.Add(-1)
	}
}

// try takes every refusal for a failure that may pass. One that stays keeps the history from settling.
func (o *operator) try(r request) (answered bool) {
	_, leader := o.w.leader()
	if leader == nil {
		return false
	}
	o.w.note("request", "%s", r.what)
	err := r.send(leader)
	if err != nil {
		o.w.note("retry", "%s: %v", r.what, err)
	}
	return err == nil
}

func register(leader *nomad.Server, j job) error {
	_, _, err := leader.Jobs.Register(&api.JobRegisterRequest{Job: j.spec()})
	if j.Canary > 0 && errors.As(err, new(*admit.Refusal)) && strings.Contains(err.Error(), "canary") {
		// The way out that the refusal names.
		j.Canary = 0
		return register(leader, j)
	}
	return err
}

// deploy runs a new release, which is good and fits.
func (o *operator) deploy(j *job) { o.deployWith(j, "", false) }

func (o *operator) deployWith(j *job, bad flaw, heavy bool) {
	o.releases[j]++
	j.Release, j.Stopped, j.Flaw, j.Heavy = o.releases[j], false, bad, heavy
	wanted := *j
	o.ask(fmt.Sprintf("run %s release %d, flaw %q, heavy %t", j.Name, j.Release, bad, heavy), func(leader *nomad.Server) error { return register(leader, wanted) })
}

// promote lets the canaries of the operator's own versions through, if they are healthy. Nobody watches over a revert.
func (o *operator) promote(j *job) {
	key := j.key()
	o.ask("promote "+j.Name, func(leader *nomad.Server) error {
		d, revert := leader.Store().View().LatestDeployment(key), false
		if d == nil {
			return nil
		}
		if o.w.locked(func() { revert = o.w.isRevert(d) }); revert {
			return nil
		}
		_, err := leader.Jobs.PromoteDeployment(d.ID, nil)
		if kind := model.KindOf(err); kind == model.Conflict || kind == model.NotFound {
			return nil
		}
		return err
	})
}

func (o *operator) stop(j *job, purge bool) {
	j.Stopped = true
	key := j.key()
	o.ask(fmt.Sprintf("stop %s, purge %t", j.Name, purge), func(leader *nomad.Server) error {
		_, err := leader.Jobs.Stop(key, api.DeregisterOptions{Purge: purge})
		return err
	})
}

// scale submits the job instead if a deployment is under way, or the job has been collected.
func (o *operator) scale(j *job, count int) {
	if j.Count = count; j.Stopped {
		return
	}
	wanted := *j
	o.ask(fmt.Sprintf("scale %s to %d", j.Name, count), func(leader *nomad.Server) error {
		o.w.locked(func() { o.w.record(wanted.Name).reruns++ })
		_, err := leader.Jobs.Scale(wanted.key(), &api.ScalingRequest{Count: new(int64(count)), Target: map[string]string{"Group": groupName}})
		if kind := model.KindOf(err); kind == model.Invalid || kind == model.NotFound {
			o.w.locked(func() { o.w.record(wanted.Name).countByRun = true })
			return register(leader, wanted)
		}
		return err
	})
}

const newest = 0

// replace has one of a job's allocations stopped and replaced, counting from the newest.
func (o *operator) replace(j *job, nth int) {
	key := j.key()
	o.ask("stop an allocation of "+j.Name, func(leader *nomad.Server) (err error) {
		if live := slices.DeleteFunc(leader.Store().View().AllocsByJob(key), (*model.Allocation).Released); len(live) > 0 {
			slices.SortStableFunc(live, func(a, b *model.Allocation) int { return cmp.Compare(b.CreateIndex, a.CreateIndex) })
			id := live[nth%len(live)].ID
			o.w.locked(func() {
				r := o.w.record(key.ID)
				o.w.ledger.forced[id], r.reruns, r.upsetAt = true, r.reruns+1, time.Now()
			})
			_, err = leader.Jobs.StopAlloc(id, model.Transition{})
		}
		return err
	})
}

// drain ends the drain and opens the node if spec is nil.
func (o *operator) drain(m *machine, spec *api.DrainSpec) {
	what := "open " + m.name
	if spec != nil {
		what = fmt.Sprintf("drain %s %+v", m.name, *spec)
	}
	o.ask(what, func(leader *nomad.Server) error {
		_, err := leader.Core.Apply(&model.SetNodeDrain{NodeID: m.nodeID, Spec: spec, MarkEligible: spec == nil})
		if model.KindOf(err) == model.NotFound {
			// It was down, and has been collected.
			return nil
		}
		return err
	})
}

func (o *operator) collectGarbage() {
	o.ask("collect garbage", func(leader *nomad.Server) error { return leader.Admin.CollectGarbage() })
}

func (o *operator) createVolumes(j *job) {
	for _, volume := range j.volumes() {
		o.ask("create volume "+volume.ID, func(leader *nomad.Server) error {
			_, err := leader.Volumes.CreateCSIVolume(context.Background(), volume)
			return err
		})
	}
}

func (o *operator) deleteVolumes(j *job) {
	for _, volume := range j.volumes() {
		o.ask("delete volume "+volume.ID, func(leader *nomad.Server) error {
			_, err := leader.Volumes.DeleteCSIVolume(context.Background(), model.VolumeKey{Namespace: volume.Namespace, ID: volume.ID}, nil)
			return err
		})
	}
}
