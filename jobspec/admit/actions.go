package admit

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`action`", fields: "Task.Actions.*"},
})
