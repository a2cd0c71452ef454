package taskenv

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
	"github.com/drover/drover/model"
)

func TestReferencePage(t *testing.T) {
	facts := refdoc.Facts{}
	for _, name := range append(builtVariables(t), grantedVariables(t)...) {
		facts[name] = refdoc.Fact{}
	}
	// In place of a default, a description says when its variable is set.
	page := doctest.Describe(t, "reference.txt", facts).Markdown([]string{"Variable", "Set", "Value"}, func(e *refdoc.Entry) []string {
		return []string{cmp.Or(e.Default, "Always"), e.Text}
	})
	doctest.Generated(t, "environment.md", "client/taskenv/reference.txt", page)
}

// builtVariables returns what Build sets for a task that has one of everything.
func builtVariables(t *testing.T) (names []string) {
	s := source(nil)
	s.Host, s.Task.Meta = nil, map[string]string{"key": ""}
	s.Alloc.Job.Spec.Meta, s.Alloc.TaskGroup().Meta, s.Alloc.Job.Spec.ParentID = nil, nil, new("parent")
	s.Alloc.Resources = model.Resources{
		Tasks: map[string]model.TaskResources{"t": {MemoryMaxMB: 1}},
		Ports: []model.Port{{Label: "label"}, {Label: "label", Task: "t"}, {Label: "label", Task: "t", HostIP: "::1"}, {Label: "label", Task: "task"}},
	}
	env, err := Build(s)
	must.NoError(t, err)
	for name := range env.Vars {
		names = append(names, name)
	}
	return names
}

// grantedVariables returns the names that the providers' code spells out. Running the providers would take a cluster.
func grantedVariables(t *testing.T) (names []string) {
	isProvider := func(name string) bool {
		return strings.HasPrefix(name, "client/provider/") && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
	}
	variable := regexp.MustCompile(`"((?:NOMAD|VAULT|CONSUL|CSI)_\w+)"`)
	for _, code := range doctest.Files(t, isProvider) {
		for _, match := range variable.FindAllStringSubmatch(code, -1) {
			if name := match[1]; name == "NOMAD_TOKEN_" {
				names = append(names, name+"name")
			} else if strings.HasSuffix(name, "_") {
				names = append(names, name+"label")
			} else {
				names = append(names, name)
			}
		}
	}
	return names
}
