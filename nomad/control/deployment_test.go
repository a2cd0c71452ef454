package control_test

import (
	"cmp"
	"fmt"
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

// A deployment scenario is one event per line, on a real state store.
// "verdict: TEXT" runs the decider and compares what it says with TEXT.
func TestDeploymentScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/deployment/*.txt")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			must.NoError(t, err)
			s := &deploymentScenario{World: statetest.New(t), t: t}
			s.AddNode("n1")
			for i, line := range strings.Split(string(text), "\n") {
				if want, isVerdict := strings.CutPrefix(line, "verdict: "); isVerdict {
					must.Eq(t, want, s.verdict(), must.Sprintf("%s:%d", file, i+1))
				} else if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					s.event(words[0], words[1:])
				}
			}
		})
	}
}

type deploymentScenario struct {
	*statetest.World
	t   *testing.T
	job *model.Job
}

func (s *deploymentScenario) deploymentID() string { return fmt.Sprint("d", s.job.Version) }

func (s *deploymentScenario) verdict() string {
	view := s.View()
	d := view.Deployment(s.deploymentID())
	switch v := control.JudgeDeployment(d, view.AllocsByDeployment(d), s.Now); {
	case v.Failure != nil:
		description, target := v.Failure.Resolve(d, view.JobVersions(d.JobKey()))
		must.Eq(s.t, strings.Contains(description, "- rolling back"), target != nil)
		return description
	case v.Succeed:
		return "succeed"
	case v.Promote:
		return "promote"
	case len(v.Replace) > 0:
		return "replace " + strings.Join(v.Replace, " ")
	case !v.Wake.IsZero():
		return "wait " + v.Wake.Sub(s.Now).String()
	}
	return "wait"
}

func (s *deploymentScenario) event(verb string, args []string) {
	switch verb {
	case "version":
		s.register(args[0])
	case "stable":
		s.Do(&model.MarkJobStable{Job: s.job.JobKey, Version: s.job.Version, Stable: true})
	case "group":
		s.addGroup(args[0], args[1:])
	case "place", "canary":
		for _, id := range args[1:] {
			alloc := s.NewAlloc(s.job, "n1")
			alloc.ID, alloc.GroupName, alloc.DeploymentID, alloc.Canary = id, args[0], s.deploymentID(), verb == "canary"
			must.True(s.t, s.Commit(s.job, model.Plan{Place: []*model.Allocation{alloc}}))
		}
	case "healthy", "unhealthy":
		for _, id := range args {
			s.Judge(id, verb == "healthy")
		}
	case "crash":
		s.Report(args[0], api.AllocClientStatusFailed)
	case "reschedule":
		s.Do(&model.TransitionAllocs{AllocIDs: args, Transition: model.Transition{Reschedule: true}})
	case "promote":
		s.Do(&model.PromoteDeployment{ID: s.deploymentID(), Groups: args})
	case "status":
		s.Do(&model.SetDeploymentStatus{ID: s.deploymentID(), Status: args[0]})
	case "after":
		s.Now = s.Now.Add(s.duration(args[0]))
	default:
		s.t.Fatalf("unknown event %q", verb)
	}
}

// register stores a version with groups "g" and "h". Versions of one name have the same specification.
func (s *deploymentScenario) register(name string) {
	spec := statetest.Spec("web", api.JobTypeService, 1)
	other := statetest.Spec("web", api.JobTypeService, 1).TaskGroups[0]
	other.Name = new("h")
	spec.TaskGroups, spec.Meta = append(spec.TaskGroups, other), map[string]string{"name": name}
	s.job = s.Register(spec)
}

func (s *deploymentScenario) addGroup(name string, args []string) {
	options := map[string]string{}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		options[key] = cmp.Or(value, "true")
	}
	number := func(key string) int {
		n, err := strconv.Atoi(cmp.Or(options[key], "0"))
		must.NoError(s.t, err)
		return n
	}
	must.True(s.t, s.Commit(s.job, model.Plan{Deployment: &model.Deployment{
		ID: s.deploymentID(), Namespace: s.job.Namespace, JobID: s.job.ID, Status: api.DeploymentStatusRunning,
		JobVersion: s.job.Version, JobModifyIndex: s.job.JobModifyIndex,
		Groups: map[string]model.DeploymentGroup{name: {
			DesiredTotal: number("total"), DesiredCanaries: number("canaries"),
			AutoRevert: options["auto_revert"] != "", AutoPromote: options["auto_promote"] != "",
			ProgressDeadline: s.duration(cmp.Or(options["deadline"], "0")),
		}},
	}}))
}

func (s *deploymentScenario) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	must.NoError(s.t, err)
	return d
}
