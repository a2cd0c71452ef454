package admit

import "github.com/drover/drover/jobspec/driverconfig"

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`driver`: `raw_exec`, `exec`, `java`, `docker`, `podman`", fields: "Task.Driver", when: driverconfig.BuiltIn},
	{
		verdict: refused, name: "any other `driver`", fields: "Task.Driver",
		when: func(name string) bool { return !driverconfig.BuiltIn(name) },
		note: "Drover loads no driver plugins; its drivers are `raw_exec`, `exec`, `java`, `docker` and `podman`",
	},
})
