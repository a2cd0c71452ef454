package admit

var _ = addFeatures([]feature{
	{verdict: refused, name: "`artifact`", fields: "Task.Artifacts.*", note: notBuilt},
})
