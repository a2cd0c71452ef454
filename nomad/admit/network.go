package admit

const hostMode = "tasks use the host's network as it is"

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`network` in host mode, in a group or in `resources`", fields: "TaskGroup.Networks Resources.Networks"},
	{verdict: honoured, name: "`port`: `static`, `host_network`, `ignore_collision`", fields: "NetworkResource.ReservedPorts DynamicPorts Port.Label Value HostNetwork IgnoreCollision"},
	{verdict: honoured, name: "`port.to`, which sets `NOMAD_PORT_<label>` and maps nothing", fields: "Port.To"},
	{verdict: ignored, name: "`network`: `dns`, `hostname`, `device`, `cidr`, `ip`", fields: "NetworkResource.DNS.* Hostname Device CIDR IP", note: hostMode},
	{verdict: ignored, name: "`network.mbits`, `resources.iops`", fields: "NetworkResource.MBits Resources.IOPS", note: retired},
	{verdict: refused, name: "`network.mode = \"bridge\"`", fields: "NetworkResource.Mode", when: is("bridge"), note: notBuilt},
	{verdict: refused, name: "`network.mode = \"none\"`", fields: "NetworkResource.Mode", when: is("none"), note: notBuilt},
	{verdict: refused, name: "`network.mode = \"cni/...\"`", fields: "NetworkResource.Mode", when: isCNIMode, note: notBuilt},
	{verdict: refused, name: "`network.cni`", fields: "NetworkResource.CNI.*", note: notBuilt},
})
