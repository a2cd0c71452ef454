package admit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

// withService puts a service "web" on port "http" into the "group" or the "task". Later keys beat earlier ones.
func withService(t *testing.T, where, service, check string) *api.Job {
	t.Helper()
	if check != "" {
		service += fmt.Sprintf(`,"Checks":[{"Type":"http","Path":"/","Interval":1000000000,"Timeout":1000000000%s}]`, check)
	}
	job := jobWith(t, `{"group":{"Networks":[{"DynamicPorts":[{"Label":"http"}]}]}}`)
	services := decode[[]*api.Service](t, `[{"Name":"web","PortLabel":"http"`+service+`}]`)
	if group := job.TaskGroups[0]; where == "group" {
		group.Services = services
	} else {
		group.Tasks[0].Services = services
	}
	return job
}

func TestServiceRefusals(t *testing.T) {
	const nomad = `,"Provider":"nomad"`
	for _, c := range []struct{ where, service, check, want string }{
		{"group", `,"Name":"a_b"`, "", "name must be a DNS label"},
		{"group", `,"Name":"` + strings.Repeat("a", 64) + `"`, "", "name must be a DNS label"},
		{"group", `,"Provider":"etcd"`, "", "provider must be one of"},
		{"group", `,"PortLabel":"htp"`, "", `port "htp" is not the label`},
		{"task", `,"PortLabel":"80"`, "", "is a number"},
		{"group", `,"AddressMode":"driver"`, "", "address_mode must be one of"},
		{"task", `,"AddressMode":"alloc"`, "", "address_mode must be one of"},
		{"group", `,"Address":"a","AddressMode":"host"`, "", "must be auto when address is set"},
		{"task", `,"TaskName":"other"`, "", "task must be the task that holds"},
		{"group", `,"Connect":{"Native":true}`, "", "service.connect is not supported: this version of Drover does not run Consul Connect"},
		{"group", "", `,"Expose":true`, "Consul Connect"},
		{"group", `},{"Name":"web","PortLabel":"http"`, "", "is defined more than once"},
		{"group", `},{"Name":"other"` + nomad, "", "like the group's other services"},
		{"group", `,"PortLabel":""`, `,"Name":"c"`, `check "c": port is required`},
		{"group", "", `,"Path":"http://elsewhere/"`, "without a scheme or a host"},
		{"group", "", `,"Interval":1`, "interval must be at least 1s"},
		{"group", "", `,"Type":"script","Command":"x"`, "task is required"},
		{"group", "", `,"OnUpdate":"ignore","CheckRestart":{"Limit":1}`, "does not go with"},
		{"group", nomad, `,"Type":"grpc"`, "type must be one of http, tcp"},
		{"group", nomad, `,"SuccessBeforePassing":2`, "works only with the provider consul"},
	} {
		must.ErrorContains(t, refusal(t, withService(t, c.where, c.service, c.check), Options{}), c.want)
	}
}

func TestServiceDefaultsAreStable(t *testing.T) {
	spec := admitted(t, withService(t, "task", `,"Name":"${TASKGROUP}-${TASK}-${NOMAD_ALLOC_INDEX}","CheckRestart":{"Limit":3}`, `,"Method":""`), Options{}).Spec
	task := spec.TaskGroups[0].Tasks[0]
	check := task.Services[0].Checks[0]
	must.Eq(t, `service: "g-t-${NOMAD_ALLOC_INDEX}" check`, check.Name)
	must.Eq(t, "t require_healthy 3 1s", fmt.Sprint(check.TaskName, " ", check.OnUpdate, " ", check.CheckRestart.Limit, check.CheckRestart.Grace))
	must.Eq(t, []*api.Constraint{api.NewConstraint("${attr.consul.version}", "semver", ">= 1.7.0")}, task.Constraints)
	must.Eq(t, spec, admitted(t, spec, Options{}).Spec)

	result := admitted(t, withService(t, "task", `,"Provider":"nomad","Meta":{"a":"b"}`, `,"Method":"head"`), Options{})
	must.Eq(t, []string{`group "g", task "t": service "web": meta works only with the provider consul`}, result.Warnings)
	must.Eq(t, []*api.Constraint{
		api.NewConstraint("${attr.nomad.service_discovery}", "=", "true"), api.NewConstraint("${attr.nomad.version}", "semver", ">= 1.4.0"),
	}, result.Spec.TaskGroups[0].Constraints)
	must.Eq(t, result.Spec, admitted(t, result.Spec, Options{}).Spec)
}
