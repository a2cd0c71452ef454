package admit

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`vault`", fields: "Task.Vault Vault.Role Namespace Env DisableFile ChangeMode ChangeSignal AllowTokenExpiration"},
	{verdict: ignored, name: "`vault.policies`", fields: "Vault.Policies", note: "a token's policies come from the role in Vault; see `vault.role`"},
	{verdict: ignored, name: "`VaultNamespace`", fields: "Job.VaultNamespace", note: "use `vault.namespace`"},
	{verdict: refused, name: "`vault.cluster` other than `default`", fields: "Vault.Cluster", when: isCustomName, note: enterprise},
})

var _ = completesGroups(func(_ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		if task.Vault == nil {
			continue
		}
		task.Vault.ChangeSignal = new(strings.ToUpper(*task.Vault.ChangeSignal))
		// A job may say for itself which nodes have a Vault that will do.
		const version = "${attr.vault.version}"
		if !slices.ContainsFunc(group.Constraints, func(c *api.Constraint) bool { return c.LTarget == version }) {
			group.Constraints = append(group.Constraints, api.NewConstraint(version, api.ConstraintSemver, ">= 0.6.1"))
		}
	}
})

var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		if task.Vault == nil {
			continue
		}
		p, signal := p.inTask(task).in("vault"), *task.Vault.ChangeSignal
		p.oneOf("change_mode", *task.Vault.ChangeMode, "restart", "signal", "noop")
		if *task.Vault.ChangeMode == "signal" && !slices.Contains(signalNames, signal) {
			p.refuse("change_signal", "%s is not a known signal; write it like SIGHUP", quote(signal))
		}
	}
})
