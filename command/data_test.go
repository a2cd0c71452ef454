package command

import (
	"testing"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/clitest"
)

func TestTemplatesCannotCallTheCLIsOwnMethods(t *testing.T) {
	agent := newAgent(t)
	id := clitest.UUID("aa")
	agent.WithAlloc(id)
	agent.On("GET /v1/job/web", clitest.Job("web"))
	agent.On("GET /v1/job/web/allocations", clitest.List(clitest.Stopping(id, clitest.Released)))
	agent.On("GET /v1/job/web/summary", api.JobSummary{})
	agent.On("GET /v1/job/web/deployment", api.Deployment{})
	agent.On("GET /v1/job/web/evaluations", []api.Evaluation{})

	agent.Run("job allocs -t", "{{range .}}{{.ID}} {{.Released}}{{end}}", "web").Is(t, 0, id+" true")
	agent.Run("alloc status -t", "{{.ID}} {{.ClientTerminalStatus}}", id).Is(t, 0, id+" false")
	agent.Run("job allocs -t", "{{range .}}{{.Wanted}}{{end}}", "web").Is(t, 1, "can't evaluate field Wanted")
	agent.Run("job status -t", "{{range .}}{{range .Allocations}}{{.IsReleased}}{{end}}{{end}}", "web").Is(t, 1, "can't evaluate field IsReleased")
	agent.Run("alloc status -t", "{{range .}}{{.Unreachable}}{{end}}").Is(t, 1, "can't evaluate field Unreachable")
	agent.Run("alloc status -t", "{{.Group}}", id).Is(t, 1, "can't evaluate field Group")
}
