package admit

var _ = addFeatures([]feature{
	{verdict: ignored, name: "`action`", fields: "Task.Actions.*", note: "this version of Drover cannot start actions"},
})
