package admit

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec/internal/diag"
)

func TestOptions(t *testing.T) {
	opts := Options{Region: "eu", DefaultPriority: 70, MaxPriority: 200, MaxCount: 5, MemoryOversubscription: true}
	for text, want := range map[string]string{`{}`: "eu", `{"job":{"Region":"global"}}`: "eu", `{"job":{"Region":"us"}}`: "us"} {
		must.Eq(t, want, *admitted(t, jobWith(t, text), opts).Spec.Region)
	}
	must.Eq(t, 70, *admitted(t, jobWith(t, `{}`), opts).Spec.Priority)
	must.Eq(t, 200, *admitted(t, jobWith(t, `{"job":{"Priority":200}}`), opts).Spec.Priority)
	must.SliceEmpty(t, admitted(t, jobWith(t, `{"task":{"Resources":{"MemoryMaxMB":999}}}`), opts).Warnings)
	must.ErrorContains(t, refusal(t, jobWith(t, `{"group":{"Count":6}}`), opts), "(job_max_count) is 5")
	admitted(t, jobWith(t, `{"group":{"Count":60000}}`), Options{MaxCount: -1})
}

func TestWhatTheServerSetsMakesNoDifference(t *testing.T) {
	plain := jobWith(t, `{"job":{"Stop":true},"group":{"Scaling":{"Max":2}}}`)
	full := jobWith(t, `{"job":{"Stop":true,"Status":"dead","StatusDescription":"x","Stable":true,"Version":7,
		"SubmitTime":5,"CreateIndex":1,"ModifyIndex":2,"JobModifyIndex":3,"VersionTag":{"Name":"x"},"NomadTokenID":"x",
		"ParentID":"p","Dispatched":true,"DispatchIdempotencyToken":"k"},
		"group":{"Scaling":{"Max":2,"ID":"x","Namespace":"other","Target":{"Job":"other"},"CreateIndex":1,"ModifyIndex":2}}}`)
	spec := admitted(t, full, Options{}).Spec
	must.Eq(t, admitted(t, plain, Options{}).Spec, spec)
	must.True(t, *spec.Stop)
}

func TestNilElementsAreDropped(t *testing.T) {
	job := jobWith(t, `{"job":{"Constraints":[null],"Spreads":[null]},
		"group":{"Networks":[null],"Volumes":{"v":null},"Services":[null]},"task":{"Templates":[null],"Identities":[null]}}`)
	job.TaskGroups[0].Tasks = slices.Insert(job.TaskGroups[0].Tasks, 0, nil)
	job.TaskGroups = append(job.TaskGroups, nil)
	must.Eq(t, admitted(t, jobWith(t, `{}`), Options{}), admitted(t, job, Options{}))
}

func TestSpecSharesNothingWithTheSubmission(t *testing.T) {
	job := jobWith(t, `{"job":{"Meta":{"a":"b"}}}`)
	spec := admitted(t, job, Options{}).Spec
	before := encode(t, spec)
	*job.ID, job.Meta["a"], job.TaskGroups[0].Tasks[0].Config["command"] = "x", "x", "x"
	must.Eq(t, before, encode(t, spec))
}

func TestRefusalListsEverything(t *testing.T) {
	r := refusal(t, jobWith(t, `{"job":{"Priority":500},"group":{"Count":-1},"task":{"Secrets":[{}],"Resources":{"IOPS":1}}}`), Options{})
	must.Eq(t, `3 errors occurred:
	* group "g", task "t": secret is not supported: this version of Drover does not run it
	* job: priority must be from 1 to 100, not 500
	* group "g": count must be at least 0, not -1`, r.Error())
	must.Len(t, 1, r.Warnings)
}

// These are not among the recorded cases, because upstream takes seconds over the first and cannot purge the second.
func TestCronThatTheLibraryCannotEvaluate(t *testing.T) {
	for spec, want := range map[string]string{"5-1 * * * * * *": "runs backwards", "0 0 1 NOV-FEB *": "matches nothing"} {
		job := jobWith(t, `{"job":{"Type":"batch","Periodic":{"Specs":["`+spec+`"]}}}`)
		must.ErrorContains(t, refusal(t, job, Options{}), want)
	}
}

func TestFormatWarnings(t *testing.T) {
	must.Eq(t, "", FormatWarnings(nil))
	must.Eq(t, "1 warning:\n\n* a", FormatWarnings([]string{"a"}))
	must.Eq(t, "2 warnings:\n\n* a\n* b", FormatWarnings([]string{"a", "b"}))
}

func TestLimits(t *testing.T) {
	firstTask := func(job *api.Job) *api.Task { return job.TaskGroups[0].Tasks[0] }
	for want, spoil := range map[string]func(*api.Job){
		"has 1001 groups": func(j *api.Job) { j.TaskGroups = slices.Repeat(j.TaskGroups, maxGroups+1) },
		"has 257 tasks": func(j *api.Job) {
			j.TaskGroups[0].Tasks = slices.Repeat(j.TaskGroups[0].Tasks, maxTasksPerGroup+1)
		},
		"bytes as JSON":                 func(j *api.Job) { firstTask(j).User = strings.Repeat("x", maxJobBytes) },
		"id has 1025 bytes":             func(j *api.Job) { j.ID = new(strings.Repeat("x", maxNameBytes+1)) },
		"name has 201 bytes":            func(j *api.Job) { firstTask(j).Name = strings.Repeat("x", maxTaskNameBytes+1) },
		"ui.description has 1001 bytes": func(j *api.Job) { j.UI = &api.JobUIConfig{Description: strings.Repeat("x", 1001)} },
		"cpu must be at most":           func(j *api.Job) { firstTask(j).Resources = &api.Resources{CPU: new(math.MaxInt)} },
		"unsupported value: NaN":        func(j *api.Job) { firstTask(j).Config["args"] = math.NaN() },
		"cannot be written as JSON":     func(j *api.Job) { firstTask(j).Config["args"] = firstTask(j).Config },
		"and 100 more":                  func(j *api.Job) { j.Spreads = slices.Repeat([]*api.Spread{{}}, diag.MaxMessages+100) },
		"crons has 101 entries": func(j *api.Job) {
			j.Periodic = &api.PeriodicConfig{Specs: slices.Repeat([]string{"@daily"}, maxCrons+1)}
		},
		"levels deep": func(j *api.Job) {
			for range maxNesting {
				firstTask(j).Config = map[string]any{"a": firstTask(j).Config}
			}
		},
	} {
		job := jobWith(t, `{}`)
		spoil(job)
		must.ErrorContains(t, refusal(t, job, Options{}), want)
	}
	must.ErrorContains(t, refusal(t, nil, Options{}), "no job")
}

func TestSizeLimitCountsDefaults(t *testing.T) {
	job := jobWith(t, `{}`)
	job.TaskGroups[0].Tasks[0].User = strings.Repeat("x", maxJobBytes-len(encode(t, job)))
	must.ErrorContains(t, refusal(t, job, Options{}), "bytes as JSON")
}

func TestBracketsInTextAreNotNesting(t *testing.T) {
	job := jobWith(t, `{}`)
	job.Meta = map[string]string{"a": `\"` + strings.Repeat("[", 2*maxNesting)}
	must.Eq(t, job.Meta, admitted(t, job, Options{}).Spec.Meta)
}

func BenchmarkJob(b *testing.B) {
	job := jobWith(b, `{}`)
	for b.Loop() {
		admitted(b, job, Options{})
	}
}
