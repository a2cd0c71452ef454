package main

import (
	"github.com/drover/drover/jobspec"
)

// A worker is the main function of a helper process, which the agent starts by
// running this binary again with the worker's mode as the first argument.
type worker func(args []string) int

// workerMode returns the worker that mode names, or nil.
func workerMode(mode string) worker {
	switch mode {
	case jobspec.WorkerMode:
		return func([]string) int { return jobspec.WorkerMain() }
	default:
		return platformWorkerMode(mode)
	}
}
