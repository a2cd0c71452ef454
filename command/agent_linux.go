package command

import (
	"github.com/drover/drover/agent"
)

func (a agentCommand) Run(args []string) int { return agent.Run(args, a.Out, a.Err) }

var stopLocalTasks = agent.StopTasks
