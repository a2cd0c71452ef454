package scheduler_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var seeds = flag.Uint64("seeds", 25, "how many random histories to play")

// TestRandomHistories relies on world.check after every step. In the end, given
// room and healthy tasks, every job must come to run just what it asks for.
func TestRandomHistories(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorldAt(t, seed, min(model.FirstVersion+model.ClusterVersion(seed%5), model.LatestVersion))
			w.play(fmt.Sprintf("config preempt=%t\nnode n1 n2 n3 dynamic_ports=4 reserved_port=20001 reserved_core=0 max_allocs=6", seed%2 == 0))
			for range 60 {
				// An event and the scheduler's answer to it are not always next to each other.
				w.printf("> at once:")
				for range w.random.IntN(2) {
					command := w.randomCommand()
					w.printf("%s", command)
					w.do(command)
				}
				w.play(w.randomCommand() + w.evalOfSysbatch())
			}
			w.converge()
		})
	}
}

func (w *world) oneOf(choices ...string) string { return choices[w.random.IntN(len(choices))] }

// evalOfSysbatch makes up for the store, which evaluates no sysbatch job for a node's sake.
func (w *world) evalOfSysbatch() string {
	return when(w.jobs[api.JobTypeSysbatch] != nil, "\nrun sysbatch")
}

func (w *world) randomCommand() string {
	view := w.store.View()
	name := w.oneOf("web", "web", "db", api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSysbatch)
	deployment, allocs := view.LatestDeployment(jobKey(name)), w.allocs()
	switch kind := w.random.IntN(20); {
	case kind < 5:
		return w.randomJob(name)
	case kind < 6 && name != api.JobTypeSysbatch:
		return w.oneOf("stop ", "purge ") + name
	case kind < 9:
		return w.oneOf("expire", "reconnect", "reconnect", "drain", "open", "open") + w.oneOf(" n1", " n2", " n3")
	case kind < 11 && deployment != nil && deployment.Active():
		if w.canPromote(deployment) {
			return "promote " + name
		}
		return w.oneOf("pause ", "resume ", "resume ", "abort ", "judge ", "judge ") + name
	case kind < 16 && len(allocs) > 0:
		alloc := allocs[len(allocs)-1-w.random.IntN(min(len(allocs), 10))]
		if w.reports(alloc) {
			return w.oneOf("migrate ", "retry ", "unhealthy ", "failing ", "finish ", "fail ", "fail ") + w.nameOf(alloc.ID)
		}
	}
	return w.oneOf("release all", "healthy all", "healthy all", "wait 40s")
}

func (w *world) randomJob(name string) string {
	command := "run " + name + " " + w.oneOf("code=1", "code=2", "priority=20", "priority=70", "memory=100", "memory=400", "cores=1", "cores=", "groups=g", "groups=g,h")
	blocks := []string{
		w.oneOf("", "", `network { port "http" { static = 80 } }`, `network { port "a" {}; port "b" {} }`),
		w.oneOf("", `disconnect { lost_after = "1m" }`, `disconnect { lost_after = "1m"; replace = false }`),
		w.oneOf("", "", "constraint { distinct_hosts = true }", "ephemeral_disk { sticky = true }"),
	}
	switch name {
	case api.JobTypeSysbatch:
		command += " type=" + name
	case api.JobTypeSystem:
		command += " type=" + name + w.oneOf(" parallel=0", " parallel=1 canary=0", " parallel=2 canary=50")
	case api.JobTypeBatch:
		command += fmt.Sprintf(" type=%s count=%d", name, w.random.IntN(4))
	default:
		command += fmt.Sprintf(" count=%d parallel=%d canary=%d", w.random.IntN(5), w.random.IntN(3), w.random.IntN(3))
		blocks = append(blocks, w.oneOf("", `spread { attribute = "${node.unique.name}" }`))
	}
	return command + when(w.random.IntN(3) == 0, "\n  group: %s", strings.Join(blocks, ";"))
}

func (w *world) canPromote(deployment *model.Deployment) bool {
	awaiting := false
	for name, group := range deployment.Groups {
		if !group.AwaitsPromotion() {
			continue
		}
		var canaries []*model.Allocation
		for _, alloc := range w.store.View().AllocsByDeployment(deployment) {
			if alloc.Canary && alloc.GroupName == name {
				canaries = append(canaries, alloc)
			}
		}
		if awaiting = true; model.CountHealthy(canaries) < group.DesiredCanaries {
			return false
		}
	}
	return awaiting
}

func (w *world) converge() {
	var nodes []string
	for i := range 24 {
		nodes = append(nodes, fmt.Sprintf("n%d", i+1))
	}
	for _, name := range []string{api.JobTypeBatch, api.JobTypeSysbatch} {
		w.do("purge " + name)
		delete(w.jobs, name)
	}
	w.do("config preempt=false")
	w.play("node " + strings.Join(nodes, " ") + " memory=100000 cpu=100000 dynamic_ports=100\nopen n1 n2 n3")
	// The system job goes first and gives its ports up, which it would hold on every node.
	for _, name := range []string{api.JobTypeSystem, "web", "db"} {
		if w.jobs[name] == nil {
			continue
		}
		w.play("run " + name + " code=final cores= priority=50" + when(name == api.JobTypeSystem, "\n  group:"))
		for range 60 {
			deployment := w.store.View().LatestDeployment(jobKey(name))
			w.do("release all")
			w.do("healthy all")
			w.do("wait 1h")
			if deployment != nil && deployment.Active() && w.canPromote(deployment) {
				w.do("promote " + name)
			}
			before := w.out.Len()
			if w.schedule(); w.out.Len() == before && w.store.View().JobSummary(jobKey(name)).Stopping == 0 {
				break
			}
		}
		w.play("healthy all")
		w.checkConverged(w.store.View().Job(jobKey(name)), len(nodes))
	}
}

func (w *world) checkConverged(job *model.Job, nodes int) {
	view := w.store.View()
	running := map[string][]*model.Allocation{}
	for _, alloc := range view.AllocsByJob(job.JobKey) {
		if !alloc.Released() {
			w.require(alloc.Wanted() && alloc.Assigned() && !alloc.Canary && alloc.JobModifyIndex == job.JobModifyIndex, "%s has not settled", w.nameOf(alloc.ID))
			w.require(alloc.Index < job.Group(alloc.GroupName).Count, "%s has too high an index", w.nameOf(alloc.ID))
			running[alloc.GroupName] = append(running[alloc.GroupName], alloc)
		}
	}
	deployment := view.LatestDeployment(job.JobKey)
	for _, group := range job.Spec.TaskGroups {
		want := *group.Count
		if job.RunsOnEveryNode() {
			want = nodes
		}
		allocs := running[*group.Name]
		w.require(len(allocs) == want, "%s.%s runs %d of %d", job.ID, *group.Name, len(allocs), want)
		if deployment != nil && deployment.Active() {
			total := deployment.Groups[*group.Name].DesiredTotal
			w.require(total == want && model.CountHealthy(allocs) == want, "the deployment of %s wants %d, not %d", job.ID, total, want)
		}
	}
}
