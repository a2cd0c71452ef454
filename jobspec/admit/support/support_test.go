package support

import (
	"flag"
	"fmt"
	"os"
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

var update = flag.Bool("update", false, "rewrite docs/reference/job-support.md")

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

const supportPage = `# Job support

What Drover does with each part of a job. ` + "`job validate`, `job plan` and `job run`" + ` name every field that gets a
warning or is refused. A field with a warning is not acted on.

| Feature | Result | Note |
|---|---|---|
%s
The [limits](limits.md) on a job have their own page.

## How the table is proven

Each honoured field has a proof in ` + "`regression/fields`" + `, which ` + "`make test`" + ` runs. A proof is two jobs that differ in that
field alone, and what each must be seen to do on a real cluster: where it is placed, what its task finds, what Consul,
Vault or a CSI plugin is asked. If Drover ignored the field, both would do the same and the proof would fail.

| Command | Checks |
|---|---|
| ` + "`go test ./regression/fields -run Honoured`" + ` | Every honoured field has a proof, and the two jobs of each differ in nothing else. It starts no agent |
| ` + "`go test ./regression/fields -run /Template.Splay`" + ` | One field |
| ` + "`go test ./regression/fields -ignore`" + ` | Every proof fails when both of its jobs are submitted without the field's value |

- A block such as ` + "`update`" + ` is proven in each place where it can stand, and each of its fields in at least one of them.
- ` + "`ui`" + `, ` + "`scaling.policy`" + ` and ` + "`scaling.enabled`" + ` exist to be read by people and autoscalers, so their proofs read them back.
- The keys inside a task's ` + "`config`" + ` belong to its driver, and have that driver's tests.

This page is generated from ` + "`jobspec/admit/support/table.go` by `go test ./jobspec/admit/support -update`" + `.
`

func TestSupportPageMatchesTable(t *testing.T) {
	var rows strings.Builder
	for _, v := range []verdict{honoured, implied, ignored, refused, replaced} {
		for _, f := range features {
			if f.verdict != v {
				continue
			}
			if v == honoured {
				f.note = ""
			}
			fmt.Fprintf(&rows, "| %s | %s | %s |\n", f.name, v, f.note)
		}
	}
	const path = "../../../docs/reference/job-support.md"
	want := fmt.Sprintf(supportPage, rows.String())
	if *update {
		must.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	page, err := os.ReadFile(path)
	must.NoError(t, err)
	must.Eq(t, want, string(page), must.Sprint("if the change is meant, run: go test ./jobspec/admit/support -update"))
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
