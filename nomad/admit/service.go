package admit

var _ = addFeatures([]feature{
	{verdict: refused, name: "`service`", fields: "TaskGroup.Services.* Task.Services.*", note: notBuilt},
})
