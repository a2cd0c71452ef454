package admit

var _ = addFeatures([]feature{
	{verdict: ignored, name: "`VaultNamespace`", fields: "Job.VaultNamespace", note: "this version of Drover does not use Vault"},
	{verdict: refused, name: "`vault`", fields: "Task.Vault.*", note: notBuilt},
})
