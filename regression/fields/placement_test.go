package fields

import (
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// client1 is in dc1, rack a and row b. client2 is in dc2, rack b and row a.
var placementProofs = []proof{
	{field: "Job.Datacenters", job: `«datacenters = ["dc2"]¦»`, kind: "sysbatch", see: nodes, want: "«client2¦client1 client2»"},
	{field: "Job.NodePool", job: `«node_pool = "spare"¦»`, see: nodes, want: "«client3¦client[12]»"},
	{field: "Job.Priority", kind: "system", job: inDC1 + "priority = «90¦20»", group: staticPort(), before: holdPort, see: holder, want: "«evict¦run»"},

	{field: "Constraint.LTarget", kind: "sysbatch", job: rule("constraint", "«rack¦row»", "=", "a"), see: nodes, want: "«client1¦client2»"},
	{field: "Constraint.Operand", kind: "sysbatch", group: rule("constraint", "rack", "«!=¦=»", "a"), see: nodes, want: "«client2¦client1»"},
	{field: "Constraint.RTarget", kind: "sysbatch", task: rule("constraint", "rack", "=", "«b¦a»"), see: nodes, want: "«client2¦client1»"},

	// A weaker affinity at another level decides wherever the one in question does not.
	{field: "Affinity.LTarget", job: rule("affinity", "«rack¦row»", "=", "b", "weight = 100"), task: leansToRackA, see: nodes, want: "«client2¦client1»"},
	{field: "Affinity.Operand", group: rule("affinity", "rack", "«!=¦=»", "a", "weight = 100"), task: leansToRackA, see: nodes, want: "«client2¦client1»"},
	{field: "Affinity.RTarget", task: rule("affinity", "rack", "=", "«b¦a»", "weight = 100"), job: leansToRackA, see: nodes, want: "«client2¦client1»"},
	{field: "Affinity.Weight", task: rule("affinity", "rack", "=", "b", "weight = «100¦1»"), job: leansToRackA, see: nodes, want: "«client2¦client1»"},

	{field: "Spread.Attribute", group: "count = 3", job: spread("«rack¦row»", "100", "a", "100"), script: "true", see: majority, want: "«client1¦client2»"},
	{field: "SpreadTarget.Value", group: "count = 3\n" + spread("rack", "100", "«a¦b»", "100"), script: "true", see: majority, want: "«client1¦client2»"},
	{field: "SpreadTarget.Percent", group: "count = 3\n" + spread("rack", "100", "a", "«90¦10»"), script: "true", see: majority, want: "«client1¦client2»"},
	{field: "Spread.Weight", group: "count = 3\n" + spread("rack", "«100¦1»", "a", "70") + spread("row", "10", "a", "70"), script: "true", see: majority, want: "«client1¦client2»"},

	{field: "Resources.CPU", task: block("resources", "«cpu = 200000¦»"), see: placement, want: "«blocked¦client.»"},
	{field: "Resources.Cores", task: block("resources", "«cores = 4096¦»"), see: placement, want: "«blocked¦client.»"},
	{field: "Resources.MemoryMB", task: block("resources", "«memory = 2000000¦»"), see: placement, want: "«blocked¦client.»"},
	{field: "EphemeralDisk.SizeMB", group: block("ephemeral_disk", "«size = 2000000¦»"), see: placement, want: "«blocked¦client.»"},

	{field: "Port.Label", group: block("network", `port "«http¦admin»" {}`), script: "env | grep -o ^NOMAD_PORT_[a-z]*", see: printed, want: "NOMAD_PORT_«http¦admin»"},
	{field: "Port.Label", task: block("resources", block("network", `port "«http¦admin»" {}`)), script: "env | grep -o ^NOMAD_PORT_[a-z]*", see: printed, want: "NOMAD_PORT_«http¦admin»"},
	{field: "Port.Value", group: block("network", `port "http" { static = «@PORT¦20000 - @PORT» }`), script: "echo $NOMAD_PORT_http", see: printed, want: `«@PORT¦\d{4}»`},
	{field: "Port.To", group: staticPort("«to = 80¦»"), script: "echo $NOMAD_ALLOC_PORT_http", see: printed, want: "«80¦@PORT»"},
	{field: "Port.HostNetwork", kind: "sysbatch", group: staticPort(`«host_network = "net-b"¦»`), see: nodes, want: "«client2¦client1 client2»"},
	{field: "Port.IgnoreCollision", job: inDC1, group: "count = 2\n" + staticPort("«ignore_collision = true¦»"), see: placement, want: "client1 «client1¦blocked»"},
}

const inDC1 = "datacenters = [\"dc1\"]\n"

var leansToRackA = rule("affinity", "rack", "=", "a", "weight = 30")

func rule(kind, key, operator, value string, more ...string) string {
	return block(kind, append(more, `attribute = "${meta.`+key+`}"`, fmt.Sprintf("operator = %q", operator), fmt.Sprintf("value = %q", value))...)
}

func spread(key, weight, target, percent string) string {
	return block("spread", `attribute = "${meta.`+key+`}"`, "weight = "+weight, fmt.Sprintf("target %q { percent = %s }", target, percent))
}

// majority is the node that has two or all of three allocations.
func majority(r *run) string {
	if all := strings.Fields(nodes(r)); len(all) == 3 {
		return all[1]
	}
	return ""
}

// staticPort is a network with the port "http".
func staticPort(lines ...string) string {
	return block("network", block(`port "http"`, append(lines, "static = @PORT")...))
}

// holdPort runs a job of priority 20 on the run's port.
func holdPort(r *run) {
	h := holderOf(r)
	h.submit()
	await(statuses, "running")(h)
}

func holderOf(r *run) *run {
	h := *r
	h.id += "-holder"
	h.job = proof{job: inDC1 + "priority = 20", group: staticPort()}.parse(r.t, control, h.fill)
	return &h
}

func holder(r *run) string {
	word, _, _ := strings.Cut(eachAlloc(func(a *api.AllocationListStub) string { return a.DesiredStatus })(holderOf(r)), " ")
	return word
}
