package support

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

var update = flag.Bool("update", false, "rewrite docs/job-support.md")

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
		for _, f := range support.features {
			test.True(t, len(support.features) == 1 || f.when != nil, test.Sprintf("%v has rows that overlap", key))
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

This page is generated from ` + "`jobspec/admit/support/table.go` by `go test ./jobspec/admit/support -update`" + `.
`

func TestSupportPageMatchesTable(t *testing.T) {
	var rows strings.Builder
	for _, v := range []verdict{honoured, ignored, refused, replaced} {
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
	const path = "../../../docs/job-support.md"
	want := fmt.Sprintf(supportPage, rows.String())
	if *update {
		must.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	page, err := os.ReadFile(path)
	must.NoError(t, err)
	must.Eq(t, want, string(page), must.Sprint("if the change is meant, run: go test ./jobspec/admit/support -update"))
}
