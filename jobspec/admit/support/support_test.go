package support

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec/internal/diag"
)

func TestTableCoversEveryField(t *testing.T) {
	reached := map[fieldKey]bool{}
	var visit func(reflect.Type)
	visit = func(block reflect.Type) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, block.Kind()) {
			block = block.Elem()
		}
		if block.Kind() != reflect.Struct {
			return
		}
		for field := range block.Fields() {
			key := fieldKey{block.Name(), field.Name}
			reached[key] = true
			support, listed := supportByField()[key]
			test.True(t, listed, test.Sprintf("the support table lacks %s.%s", key.owner, key.name))
			if !support.subtree {
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[api.Job]())
	for key, support := range supportByField() {
		test.True(t, reached[key], test.Sprintf("no job has %s.%s", key.owner, key.name))
		everywhere := slices.DeleteFunc(slices.Clone(support.features), func(f *feature) bool { return f.within != "" })
		for _, f := range support.features {
			test.True(t, len(everywhere) == 1 || f.when != nil, test.Sprintf("%v has rows that overlap", key))
			test.True(t, f.note != "" || f.verdict == honoured || f.verdict == replaced, test.Sprintf("%s needs a note", f.name))
		}
	}
}

func TestAServicesIdentityWarnsOfWhatOnlyATasksCanDo(t *testing.T) {
	identity := &api.WorkloadIdentity{Audience: []string{"consul.io"}, Env: true, File: true, Filepath: "local/jwt", ChangeMode: "signal", ChangeSignal: "SIGHUP"}
	warnings := func(task *api.Task) []string {
		found := new(diag.Report)
		Check(found.Scope("job"), &api.Job{TaskGroups: []*api.TaskGroup{{Name: new("g"), Tasks: []*api.Task{task}}}}, "")
		must.SliceEmpty(t, found.Problems())
		return found.Warnings()
	}
	must.SliceEmpty(t, warnings(&api.Task{Name: "t", Identities: []*api.WorkloadIdentity{identity}}))

	got := warnings(&api.Task{Name: "t", Services: []*api.Service{{Name: "s", Identity: identity}}})
	must.Len(t, 5, got)
	for _, field := range []string{"env", "file", "filepath", "change_mode", "change_signal"} {
		test.StrContains(t, strings.Join(got, "\n"), "service.identity."+field+" is not honoured")
	}
}

func TestStaggerWarnsUnlessItIsTheDefault(t *testing.T) {
	warnings := func(update *api.UpdateStrategy) []string {
		found := new(diag.Report)
		Check(found.Scope("job"), &api.Job{Update: update, TaskGroups: []*api.TaskGroup{{Name: new("g"), Update: update}}}, "")
		return found.Warnings()
	}
	must.SliceEmpty(t, warnings(api.DefaultUpdateStrategy()))

	got := warnings(&api.UpdateStrategy{Stagger: new(10 * time.Second)})
	must.Len(t, 2, got)
	for _, warning := range got {
		test.StrContains(t, warning, `update.stagger "10s" is not honoured`)
	}
}
