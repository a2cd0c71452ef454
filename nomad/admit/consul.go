package admit

const noConsul = "this version of Drover does not use Consul"

var _ = addFeatures([]feature{
	{verdict: ignored, name: "`consul`, `ConsulNamespace`", fields: "TaskGroup.Consul Task.Consul Consul.Namespace Job.ConsulNamespace", note: noConsul},
	{verdict: refused, name: "`kind` (Consul service mesh)", fields: "Task.Kind", note: notBuilt},
	{verdict: refused, name: "`consul.partition`", fields: "Consul.Partition", note: notBuilt},
	{verdict: refused, name: "`consul.cluster` other than `default`", fields: "Consul.Cluster", when: isCustomName, note: enterprise},
})
