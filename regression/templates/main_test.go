// Package templates tests the template block on real agents.
package templates

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is one durable agent whose templates react without delay.
type rig struct {
	*harness.Cluster
	t *testing.T
}

// newRig takes more of the client's template block, and more of the configuration.
func newRig(t *testing.T, block, config string) rig {
	return rig{t: t, Cluster: harness.Start(t, harness.Layout{Combined: 1, Config: config, ClientConfig: `client {
		template {
			wait {
				min = "50ms"
				max = "1s"
			}
			` + block + `
		}
	}`})}
}

// block is a template block with no splay.
func block(destination, data string, more ...string) string {
	return fmt.Sprintf("template {\ndestination = %q\ndata = %q\nsplay = \"0s\"\n%s\n}\n", destination, data, strings.Join(more, "\n"))
}

// item reads k of the job's own variable.
func item(job string) string {
	return fmt.Sprintf(`{{ with nomadVar "nomad/jobs/%s" }}{{ .k }}{{ end }}`, job)
}

func (r rig) put(job, value string) {
	r.t.Helper()
	_, _, err := r.API().Variables().Create(&api.Variable{Path: "nomad/jobs/" + job, Items: api.VariableItems{"k": value}}, nil)
	must.NoError(r.t, err)
}

// task is the task "main" of a job with one allocation.
type task struct {
	rig
	job, alloc string
}

// probe runs a probe of the job's name with these blocks.
func (r rig) probe(job string, blocks ...string) task {
	return r.run(job, "", r.Probe(harness.Probe{Name: job})+"\n"+strings.Join(blocks, "\n"))
}

func (r rig) run(job, group, body string) task {
	r.t.Helper()
	r.Submit(harness.OneTask(job, "service", group, body))
	var allocs []*api.AllocationListStub
	r.Await("an allocation of "+job, func() bool {
		allocs, _, _ = r.API().Jobs().Allocations(job, false, nil)
		return len(allocs) > 0
	})
	return task{r, job, allocs[0].ID}
}

func (k task) path(name string) string {
	return filepath.Join(k.Server().DataDir(), "alloc", k.alloc, "main", name)
}

func (k task) read(name string) string {
	content, _ := os.ReadFile(k.path(name))
	return string(content)
}

func (k task) awaitFile(name, want string) {
	k.t.Helper()
	k.Await(fmt.Sprintf("%s to hold %q", name, want), func() bool { return k.read(name) == want })
}

// awaitEvent returns the message of the first task event that has the text.
func (k task) awaitEvent(text string) (message string) {
	k.t.Helper()
	k.Await(fmt.Sprintf("an event of %s with %q", k.job, text), func() bool {
		alloc, _, err := k.API().Allocations().Info(k.alloc, nil)
		return err == nil && alloc.TaskStates["main"] != nil && slices.ContainsFunc(alloc.TaskStates["main"].Events, func(e *api.TaskEvent) bool {
			message = e.DisplayMessage
			return strings.Contains(message, text)
		})
	})
	return message
}

func (k task) count(kind harness.Kind) int { return len(k.Journal().Find(k.job, kind)) }
