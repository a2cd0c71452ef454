package admit

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

func completeVault(_ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		if task.Vault == nil {
			continue
		}
		task.Vault.ChangeSignal = new(strings.ToUpper(*task.Vault.ChangeSignal))
		// A job's own constraint on the Vault version replaces the implied one.
		const version = "${attr.vault.version}"
		if !slices.ContainsFunc(group.Constraints, func(c *api.Constraint) bool { return c.LTarget == version }) {
			group.Constraints = append(group.Constraints, api.NewConstraint(version, api.ConstraintSemver, ">= 0.6.1"))
		}
	}
}

func checkVault(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		if task.Vault == nil {
			continue
		}
		at, signal := at.InTask(task).In("vault"), *task.Vault.ChangeSignal
		at.OneOf("change_mode", *task.Vault.ChangeMode, "restart", "signal", "noop")
		if *task.Vault.ChangeMode == "signal" && !slices.Contains(signalNames, signal) {
			at.Refuse("change_signal", "%s is not a known signal; write it like SIGHUP", diag.Quote(signal))
		}
	}
}
