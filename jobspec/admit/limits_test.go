package admit

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

// numbered returns n parts, each with a name of its own.
func numbered[T any](n int, part func(name string) T) (all []T) {
	for i := range n {
		all = append(all, part(fmt.Sprint("n", i)))
	}
	return all
}

func withGroups(job *api.Job, n int) {
	first := *job.TaskGroups[0]
	job.TaskGroups = numbered(n, func(name string) *api.TaskGroup { group := first; group.Name = &name; return &group })
}

func withTasks(group *api.TaskGroup, n int) {
	first := *group.Tasks[0]
	group.Tasks = numbered(n, func(name string) *api.Task { task := first; task.Name = name; return &task })
}

func TestAtAndPastEachLimit(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	type job = *api.Job
	type group = *api.TaskGroup
	for want, c := range map[string]struct {
		limit int
		grow  func(j job, g group, n int)
	}{
		"1001 groups":          {maxGroups, func(j job, _ group, n int) { withGroups(j, n) }},
		"257 tasks":            {maxTasksPerGroup, func(_ job, g group, n int) { withTasks(g, n) }},
		"job_max_count":        {50_000, func(_ job, g group, n int) { g.Count = &n }},
		"id has 1025 bytes":    {maxNameBytes, func(j job, _ group, n int) { j.ID = new(text(n)) }},
		"name has 201 bytes":   {maxTaskNameBytes, func(_ job, g group, n int) { g.Tasks[0].Name = text(n) }},
		"datacenters has 1001": {maxRules, func(j job, _ group, n int) { j.Datacenters = slices.Repeat([]string{"a"}, n) }},
		"constraint has 1001": {maxRules, func(j job, _ group, n int) {
			j.Constraints = slices.Repeat([]*api.Constraint{api.NewConstraint("a", "=", "a")}, n)
		}},
		"affinity has 1001": {maxRules, func(_ job, g group, n int) {
			g.Affinities = slices.Repeat([]*api.Affinity{api.NewAffinity("a", "=", "a", 1)}, n)
		}},
		"attribute has 1025 bytes": {maxNameBytes, func(j job, _ group, n int) { j.Constrain(api.NewConstraint(text(n), "=", "a")) }},
		"regular expressions past the limit": {100, func(j job, _ group, n int) {
			j.Constraints = slices.Repeat([]*api.Constraint{api.NewConstraint("a", api.ConstraintRegex, "a{1000}")}, n)
		}},
		"10001 ports": {maxPortsPerGroup, func(_ job, g group, n int) {
			g.Networks = []*api.NetworkResource{{DynamicPorts: numbered(n, func(name string) api.Port { return api.Port{Label: name} })}}
		}},
		"label has 201 bytes": {maxPortLabelBytes, func(_ job, g group, n int) {
			g.Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: text(n)}}}}
		}},
		"256 services": {maxServices, func(_ job, g group, n int) {
			g.Services = numbered(n, func(name string) *api.Service { return &api.Service{Name: name} })
		}},
		"uses of $variables": {10_000, func(_ job, g group, n int) {
			g.Tasks[0].Templates = []*api.Template{{DestPath: new("a"), EmbeddedTmpl: new(strings.Repeat("{{$a := 1}}", n))}}
		}},
		"20000 actions": {20_000, func(_ job, g group, n int) {
			nested := strings.Repeat("{{if 1}}", n-n/2) + strings.Repeat("{{end}}", n/2)
			g.Tasks[0].Templates = []*api.Template{{DestPath: new("a"), EmbeddedTmpl: &nested}}
		}},
	} {
		t.Run(want, func(t *testing.T) {
			sized := func(n int) *api.Job {
				j := jobWith(t, `{}`)
				c.grow(j, j.TaskGroups[0], n)
				return j
			}
			admitted(t, sized(c.limit), Options{})
			must.ErrorContains(t, refusal(t, sized(c.limit+1), Options{}), want)
		})
	}
}

// Each of these jobs has about a megabyte, and would have hundreds with its defaults.
func TestDefaultsCannotMultiplyAJob(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, spoil := range map[string]func(*api.Job, *api.TaskGroup){
		"update in each group": func(j *api.Job, _ *api.TaskGroup) {
			j.Update = &api.UpdateStrategy{HealthCheck: &long}
			withGroups(j, 300)
		},
		"restart in each task": func(_ *api.Job, g *api.TaskGroup) {
			g.RestartPolicy = &api.RestartPolicy{Mode: &long}
			withTasks(g, maxTasksPerGroup)
		},
		"job in a service's name": func(j *api.Job, g *api.TaskGroup) {
			j.Name, g.Services = &long, []*api.Service{{Name: strings.Repeat("${JOB}", 300)}}
		},
		"service in each check": func(_ *api.Job, g *api.TaskGroup) {
			g.Services = []*api.Service{{Name: long, Checks: make([]api.ServiceCheck, maxChecks)}}
		},
	} {
		job := jobWith(t, `{}`)
		spoil(job, job.TaskGroups[0])
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must.ErrorContains(t, refusal(t, job, Options{}), "with its defaults", must.Sprint(name))
		runtime.ReadMemStats(&after)
		must.Less(t, 64<<20, after.TotalAlloc-before.TotalAlloc, must.Sprint(name))
	}
}
