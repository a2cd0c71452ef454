package jobdiff_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/scheduler/jobdiff"
)

type edit func(*api.Job, *api.TaskGroup, *api.Task)

func admitted(t *testing.T, change edit) *api.Job {
	task := &api.Task{Name: "t", Driver: "raw_exec", Config: map[string]any{"command": "x", "args": []any{"1", "2"}}}
	group := &api.TaskGroup{Name: new("g"), Count: new(2), Tasks: []*api.Task{task}, Scaling: &api.ScalingPolicy{Max: new(int64(5))}}
	job := &api.Job{ID: new("web"), Datacenters: []string{"a", "b"}, TaskGroups: []*api.TaskGroup{group}}
	job.Constraints = []*api.Constraint{api.NewConstraint("${meta.l}", "=", "r")}
	change(job, group, task)
	result, err := admit.Job(job, admit.Options{})
	must.NoError(t, err)
	return result.Spec
}

func unchanged(*api.Job, *api.TaskGroup, *api.Task) {}

var marks = map[string]string{jobdiff.None: "=", jobdiff.Added: "+", jobdiff.Deleted: "-", jobdiff.Edited: "~"}

func notes(annotations []string) string {
	if len(annotations) == 0 {
		return ""
	}
	return fmt.Sprint(annotations)
}

// brief writes a diff on one line: "~Name{...}" is an edited object, "+Name:>new" an added field.
func brief(diff *api.JobDiff) string {
	var groups []string
	for _, g := range diff.TaskGroups {
		var tasks []string
		for _, t := range g.Tasks {
			if t.Type == jobdiff.Added || t.Type == jobdiff.Deleted {
				t.Fields, t.Objects = nil, nil
			}
			tasks = append(tasks, briefObject(t.Type, t.Name+notes(t.Annotations), t.Fields, t.Objects))
		}
		groups = append(groups, briefObject(g.Type, g.Name, g.Fields, g.Objects, tasks...))
	}
	return briefObject(diff.Type, "", diff.Fields, diff.Objects, groups...)
}

func briefObject(kind, name string, fields []*api.FieldDiff, objects []*api.ObjectDiff, more ...string) string {
	var parts []string
	for _, f := range fields {
		part := marks[f.Type] + f.Name + notes(f.Annotations)
		if f.Type != jobdiff.None {
			part += ":" + f.Old + ">" + f.New
		}
		parts = append(parts, part)
	}
	for _, o := range objects {
		parts = append(parts, briefObject(o.Type, o.Name, o.Fields, o.Objects))
	}
	return marks[kind] + name + "{" + strings.Join(append(parts, more...), " ") + "}"
}

func TestPlan(t *testing.T) {
	const (
		replaced = "[forces create/destroy update]"
		inPlace  = "[forces in-place update]"
	)
	for want, change := range map[string]edit{
		"={=g{=t{}}}": unchanged,
		"~{+Meta[a]:>1 +Meta[empty]:> ~Priority:50>60 =g{=t{}}}": func(j *api.Job, _ *api.TaskGroup, _ *api.Task) {
			j.Meta, j.Priority = map[string]string{"a": "1", "empty": ""}, new(60)
		},
		"~{~Datacenters{+Datacenters:>c =Datacenters -Datacenters:b>} =g{=t{}}}": func(j *api.Job, _ *api.TaskGroup, _ *api.Task) {
			j.Datacenters = []string{"a", "c"}
		},
		"~{~Datacenters{=Datacenters =Datacenters ~Order:a, b>b, a} =g{=t{}}}": func(j *api.Job, _ *api.TaskGroup, _ *api.Task) {
			j.Datacenters = []string{"b", "a"}
		},
		"~{+Constraint{+LTarget:>${meta.l} +Operand:>= +RTarget:>s} -Constraint{-LTarget:${meta.l}> -Operand:=> -RTarget:r>} =g{=t{}}}": func(j *api.Job, _ *api.TaskGroup, _ *api.Task) {
			j.Constraints[0].RTarget = "s"
		},
		"~{~g{~Count[forces create]:2>3 ~Scaling{~Max:5>6 ~Min:2>3} =t{}}}": func(_ *api.Job, g *api.TaskGroup, _ *api.Task) {
			g.Count, g.Scaling.Max = new(3), new(int64(6))
		},
		"~{~g{~Count[forces destroy]:2>1 ~Scaling{~Min:2>1} =t{}}}": func(_ *api.Job, g *api.TaskGroup, _ *api.Task) { g.Count = new(1) },
		"~{~g{~Scaling{+Policy{+check[0][query]:>up}} =t{}}}": func(_ *api.Job, g *api.TaskGroup, _ *api.Task) {
			g.Scaling.Policy = map[string]any{"check": []any{map[string]any{"query": "up"}}}
		},
		"~{~g{+Network{=Hostname =Mode +Static Port{+HostNetwork:>default +IgnoreCollision:>false +Label:>b +To:>0 +Value:>99} " +
			"+Dynamic Port{+HostNetwork:>default +Label:>a +To:>0} +DNS{+Servers:>x,y}} =t{}}}": func(_ *api.Job, g *api.TaskGroup, _ *api.Task) {
			g.Networks = []*api.NetworkResource{{
				DynamicPorts: []api.Port{{Label: "a"}}, ReservedPorts: []api.Port{{Label: "b", Value: 99}}, DNS: &api.DNSConfig{Servers: []string{"x", "y"}},
			}}
		},
		"~{~g{~t" + replaced + "{~Config{=args[0] -args[1]:2> =command}}}}": func(_ *api.Job, _ *api.TaskGroup, t *api.Task) {
			t.Config["args"] = []any{"1"}
		},
		"~{~g{~t" + inPlace + "{~KillTimeout:5000000000>1000000000}}}": func(_ *api.Job, _ *api.TaskGroup, t *api.Task) {
			t.KillTimeout = new(time.Second)
		},
		// The task is replaced all the same, so it is not said to be updated in place.
		"~{~g{+Meta[a]:>1 ~t{~KillTimeout:5000000000>1000000000}}}": func(_ *api.Job, g *api.TaskGroup, t *api.Task) {
			g.Meta, t.KillTimeout = map[string]string{"a": "1"}, new(time.Second)
		},
		"~{~g{-t" + replaced + "{} +u" + replaced + "{}}}": func(_ *api.Job, _ *api.TaskGroup, t *api.Task) { t.Name = "u" },
	} {
		test.Eq(t, want, brief(jobdiff.Plan(admitted(t, unchanged), admitted(t, change), nil)))
	}
}

func TestPlanOfANewJobAndARenamedGroup(t *testing.T) {
	job := admitted(t, unchanged)
	diff := jobdiff.Plan(nil, job, map[string]*api.DesiredUpdates{"g": {Place: 2, Ignore: 1}})
	must.Eq(t, map[string]uint64{"create": 2, "ignore": 1}, diff.TaskGroups[0].Updates)
	must.StrHasPrefix(t, "+{+AllAtOnce:>false +Dispatched:>false +Name:>web +Namespace:>default +NodePool:>default +Priority:>50 ", brief(diff))
	must.StrHasSuffix(t, "+Scaling{+Enabled:>true +Max:>5 +Min:>2} +t[forces create]{}}}", brief(diff))

	renamed := brief(jobdiff.Plan(job, admitted(t, func(_ *api.Job, g *api.TaskGroup, _ *api.Task) { g.Name = new("h") }), nil))
	must.StrHasPrefix(t, "~{-g{-Count[forces destroy]:2> ", renamed)
	must.StrContains(t, renamed, "-t[forces destroy]{}} +h{+Count[forces create]:>2 ")
}
