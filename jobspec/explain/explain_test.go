package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
	"github.com/drover/drover/jobspec/admit/support"
)

func TestReferencePages(t *testing.T) {
	r, err := Load()
	must.NoError(t, err)
	exceptions := r.Job.Sections[slices.IndexFunc(r.Job.Sections, func(s *refdoc.Section) bool { return strings.Contains(s.Title, "refused") })]
	exceptions.Text += "\n\n" + refdoc.Table([]string{"Field", "Result", "Reason"}, support.Exceptions())
	doctest.Generated(t, "job.md", "jobspec/explain/job.txt", r.Job.KeysMarkdown())
	doctest.Generated(t, "drivers.md", "jobspec/explain/drivers.txt", r.Drivers.KeysMarkdown())
}

func TestANameIsAnyEndOfAPath(t *testing.T) {
	r, err := Load()
	must.NoError(t, err)
	for name, want := range map[string][]string{
		"auto_promote":                  {"update.auto_promote"},
		"group.update.auto_promote":     {"update.auto_promote"},
		"job.group.update.auto_promote": {"update.auto_promote"},
		"group.update":                  {"update"},
		"migrate":                       {"migrate"},
		"max_parallel":                  {"migrate.max_parallel", "update.max_parallel"},
		"docker.image":                  {"docker.image"},
		"docker.config.image":           {"docker.image"},
		"task.config.image":             {"docker.image", "podman.image"},
		"variable.validation.condition": {"validation.condition"},
		"connect":                       {"service.connect"},
		"task.update":                   nil,
		"promote":                       nil,
	} {
		var got []string
		for _, topic := range r.Find(name) {
			got = append(got, topic.Path)
		}
		test.Eq(t, want, got, test.Sprint(name))
	}
}

func TestEveryNameThatIsCompletedIsFound(t *testing.T) {
	r, err := Load()
	must.NoError(t, err)
	topics, reached := r.topics(), map[string]bool{}
	for _, path := range r.spellings(topics) {
		reached[path] = true
	}
	for _, topic := range topics {
		test.True(t, reached[topic.Path] && topic.Text != "", test.Sprint(topic.Path))
	}
}
