package admit

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`driver = \"raw_exec\"`", fields: "Task.Driver", when: is("raw_exec")},
	{verdict: ignored, name: "any other `driver`", fields: "Task.Driver", when: not("raw_exec"), note: "no node can run it yet, so the group stays blocked on missing drivers"},
})
