package job

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

func plannedAgent(t *testing.T, plan *api.JobPlanResponse) *clitest.Agent {
	agent := newAgent(t)
	agent.Stdin = "variable \"v\" { default = \"\" }\njob \"web\" {}"
	agent.On("PUT /v1/job/web/plan", plan)
	return agent
}

func TestPlanLaysOutTheDiff(t *testing.T) {
	driver := []*api.FieldDiff{{Type: "Added", Name: "Driver", New: "raw_exec"}}
	agent := plannedAgent(t, &api.JobPlanResponse{Diff: &api.JobDiff{
		Type: "Edited", ID: "web",
		Fields:  []*api.FieldDiff{{Type: "Deleted", Name: "Meta[a\x1b]", Old: "1\n"}},
		Objects: []*api.ObjectDiff{{Type: "Deleted", Name: "UI", Fields: []*api.FieldDiff{{Type: "Deleted", Name: "Description", Old: "d"}}}},
		TaskGroups: []*api.TaskGroupDiff{{
			Type: "Edited", Name: "g", Updates: map[string]uint64{"ignore": 1, "create": 2},
			Fields: []*api.FieldDiff{{Type: "Edited", Name: "Count", Old: "1", New: "3", Annotations: []string{"forces create"}}},
			Objects: []*api.ObjectDiff{{Type: "Edited", Name: "Update", Fields: []*api.FieldDiff{
				{Type: "None", Name: "AutoRevert", Old: "true", New: "true"}, {Type: "Edited", Name: "Canary", Old: "0", New: "1"},
			}}},
			Tasks: []*api.TaskDiff{{Type: "Added", Name: "new", Fields: driver}, {Type: "None", Name: "same"}},
		}},
	}})
	must.StrHasPrefix(t, `+/- Job: "web"
-   Meta[a\x1b]: "1\n"
-   UI {
    - Description: "d"
    }
+/- Task Group: "g" (2 create, 1 ignore)
  +/- Count: "1" => "3" (forces create)
  +/- Update {
        AutoRevert: "true"
    +/- Canary:     "0" => "1"
      }
  +   Task: "new"
      Task: "same"

Scheduler dry-run:
`, agent.Run("job plan -").Out)
	agent.Run("job plan -verbose -").Is(t, 0, "Task: \"new\"\n      + Driver: \"raw_exec\"\n")
}

func TestPlanExitCodes(t *testing.T) {
	for updates, code := range map[api.DesiredUpdates]int{
		{Ignore: 1, InPlaceUpdate: 1}: 0, {Place: 1}: 1, {Stop: 1}: 1, {Migrate: 1}: 1, {DestructiveUpdate: 1}: 1, {Canary: 1}: 1,
	} {
		annotations := &api.PlanAnnotations{DesiredTGUpdates: map[string]*api.DesiredUpdates{"g": &updates}}
		plannedAgent(t, &api.JobPlanResponse{Annotations: annotations}).Run("plan -").Is(t, code)
	}
	agent := plannedAgent(t, nil)
	agent.On("PUT /v1/job/web/plan", clitest.HTTPStatus(500))
	agent.Run("plan -").Is(t, 255, "Error during plan")
	agent.Run("plan -nonsense -").Is(t, 255)
}

func TestPlanHintIsSafeToPaste(t *testing.T) {
	agent := plannedAgent(t, &api.JobPlanResponse{JobModifyIndex: 7})
	agent.Run("plan -namespace prod -var v=1 -").Is(t, 0, `nomad job run -check-index 7 -var="v=1" -namespace="prod" -`+"\n")
	agent.Run("plan -var", "v=$(id) 'x'", "-").Is(t, 0, `-var='v=$(id) '\''x'\''' -`+"\n")
}

func TestPlanSumsUpManyPreemptions(t *testing.T) {
	evicted := new(api.PlanAnnotations)
	agent := plannedAgent(t, &api.JobPlanResponse{Annotations: evicted})
	for range maxListedPreemptions {
		evicted.PreemptedAllocs = append(evicted.PreemptedAllocs,
			&api.AllocationListStub{ID: "abc", Namespace: "default", JobID: "low", JobType: "batch", TaskGroup: "g"})
	}
	agent.Run("plan -").Is(t, 0, "Preemptions:", "low     default    batch     10")
	agent.Run("plan -verbose -").Is(t, 0, "abc       low     g")
}
