package admit

var _ = addFeatures([]feature{
	{verdict: refused, name: "`template`", fields: "Task.Templates.*", note: notBuilt},
})
