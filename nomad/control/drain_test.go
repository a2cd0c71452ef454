package control_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state/statetest"
)

// A drain scenario is one event per line, on nodes n1 and n2. "step: TEXT" runs
// the decider, compares what it says with TEXT, and carries that out.
func TestDrainScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/drain/*.txt")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			must.NoError(t, err)
			s := drainScenario{World: statetest.New(t), t: t, ids: map[string]string{}, names: map[string]string{}}
			s.AddNode("n1")
			s.AddNode("n2")
			for i, line := range strings.Split(string(text), "\n") {
				if want, isStep := strings.CutPrefix(line, "step: "); isStep {
					must.Eq(t, want, s.step(), must.Sprintf("%s:%d", file, i+1))
				} else if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					s.event(words[0], words[1:])
				}
			}
		})
	}
}

type drainScenario struct {
	*statetest.World
	t          *testing.T
	ids, names map[string]string
}

func (s drainScenario) step() string {
	step := control.StepDrains(s.View(), s.Now)
	var said []string
	if len(step.Migrate) > 0 {
		s.Do(&model.TransitionAllocs{AllocIDs: step.Migrate, Transition: model.Transition{Migrate: true}})
		text := "migrate"
		for _, id := range step.Migrate {
			text += " " + s.names[id]
		}
		said = append(said, text)
	}
	for _, node := range step.Finished {
		s.Do(&model.FinishDrain{NodeID: node.ID, StartedAt: node.Drain.StartedAt})
		must.Eq(s.t, api.DrainStatusComplete, s.View().Node(node.ID).LastDrain.Status)
		said = append(said, "finish "+node.ID)
	}
	if !step.Wake.IsZero() {
		said = append(said, "wake in "+step.Wake.Sub(s.Now).String())
	}
	return cmp.Or(strings.Join(said, "; "), "nothing")
}

func (s drainScenario) event(verb string, args []string) {
	options := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		options[name] = value
	}
	switch verb {
	case "job":
		spec := statetest.Spec(args[0], args[1], s.number(options["count"]))
		if parallel := options["max_parallel"]; parallel != "" {
			spec.TaskGroups[0].Migrate = &api.MigrateStrategy{MaxParallel: new(s.number(parallel))}
		}
		if kind := options["plugin"]; kind != "" {
			spec.TaskGroups[0].Tasks[0].CSIPluginConfig = &api.TaskCSIPluginConfig{ID: "disks", Type: api.CSIPluginType(kind)}
		}
		if replace := options["replace"]; replace != "" {
			spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Hour), Replace: new(replace == "true")}
		}
		s.Register(spec)
	case "starting", "healthy", "deployed", "canary":
		for index, name := range args[2:] {
			job := s.View().Job(statetest.Key(args[0]))
			alloc := s.NewAlloc(job, args[1])
			if verb == "deployed" || verb == "canary" {
				alloc.DeploymentID, alloc.Canary, alloc.Index = "d", verb == "canary", index
			}
			must.True(s.t, s.Commit(job, model.Plan{Place: []*model.Allocation{alloc}}))
			id := alloc.ID
			s.ids[name], s.names[id] = id, name
			s.Report(id, api.AllocClientStatusRunning)
			if verb == "healthy" {
				s.Judge(id, true)
			}
		}
	case "drain":
		deadline := s.duration(cmp.Or(options["deadline"], "0"))
		s.Do(&model.SetNodeDrain{NodeID: args[0], Spec: &api.DrainSpec{Deadline: deadline, IgnoreSystemJobs: options["ignore_system"] == "true"}})
	case "expire":
		s.Do(&model.ExpireNodes{NodeIDs: args})
	case "wait":
		s.Now = s.Now.Add(s.duration(args[0]))
	default:
		for _, name := range args {
			s.allocEvent(verb, s.View().Alloc(s.ids[name]))
		}
	}
}

func (s drainScenario) allocEvent(verb string, alloc *model.Allocation) {
	switch verb {
	case "stop":
		must.True(s.t, s.Commit(alloc.Job, model.Plan{Stop: []model.AllocStop{{ID: alloc.ID}}}))
	case "release":
		s.Report(alloc.ID, api.AllocClientStatusComplete)
	case "fails-checks", "passes-checks":
		s.Observe(alloc.ID, func(seen *model.Observation) {
			if seen.WaitingFor = ""; verb == "fails-checks" {
				seen.WaitingFor = "a check to pass"
			}
		})
	case "turns-healthy", "turns-unhealthy":
		s.Judge(alloc.ID, verb == "turns-healthy")
	default:
		s.t.Fatalf("unknown event %q", verb)
	}
}

func (s drainScenario) number(text string) int {
	n, err := strconv.Atoi(text)
	must.NoError(s.t, err)
	return n
}

func (s drainScenario) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	must.NoError(s.t, err)
	return d
}
