package alloc

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

func TestAllocControl(t *testing.T) {
	agent := newAgent(t)
	path := "PUT /v1/client/allocation/" + agent.WithAlloc(clitest.UUID("a1")).ID
	agent.On(path+"/signal", struct{}{})
	agent.On(path+"/restart", struct{}{})
	agent.Run("alloc signal -s SIGHUP -task t a1 other").Is(t, 0)
	must.StrContains(t, string(agent.Received(path + "/signal")[0].Body), `"Task":"t","Signal":"SIGHUP"`)
	agent.Run("alloc restart a1 other").Is(t, 1, "Could not find task named: other")
	agent.Run("alloc restart -all-tasks a1").Is(t, 0)
	must.StrContains(t, string(agent.Received(path + "/restart")[0].Body), `"AllTasks":true`)
}
