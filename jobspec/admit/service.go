package admit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var _ = addFeatures([]feature{
	{
		verdict: honoured, name: "`service`, with the providers `nomad` and `consul`",
		fields: `TaskGroup.Services Task.Services Service.Name Provider Tags CanaryTags Meta CanaryMeta EnableTagOverride TaggedAddresses
			PortLabel Address AddressMode TaskName OnUpdate Identity Weights ServiceWeights.Passing Warning`,
	},
	{
		verdict: honoured, name: "`check` (http, tcp, grpc, script), `check_restart`",
		fields: `Service.Checks CheckRestart CheckRestart.Limit Grace IgnoreWarnings
			ServiceCheck.Name Type Command Args Path Protocol PortLabel AddressMode Interval Timeout InitialStatus Notes TLSServerName
			TLSSkipVerify Header Method Body CheckRestart GRPCService GRPCUseTLS TaskName OnUpdate
			SuccessBeforePassing FailuresBeforeCritical FailuresBeforeWarning`,
	},
	{verdict: ignored, name: "`check.advertise`", fields: "ServiceCheck.Advertise", note: "upstream does not read it either"},
})

var (
	_ = completesGroups(completeServices)
	_ = checksGroups(checkServices)
)

const (
	maxServiceNameBytes = 63
	// maxChecks bounds the goroutines and connections that one allocation's checks cost its node.
	maxServices, maxChecks = 256, 256
)

var (
	serviceName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`) })
	runtimeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}]+\}`) })
)

func completeServices(job *api.Job, group *api.TaskGroup) {
	for task, service := range model.Services(group) {
		owner := "group"
		if task != nil {
			owner, service.TaskName = task.Name, cmp.Or(service.TaskName, task.Name)
		}
		service.Name = strings.NewReplacer(
			"${JOB}", *job.Name, "${TASKGROUP}", *group.Name, "${TASK}", owner, "${BASE}", *job.Name+"-"+*group.Name+"-"+owner,
		).Replace(service.Name)
		// Canonicalize has merged it into the checks.
		service.CheckRestart = nil
		for i := range service.Checks {
			check := &service.Checks[i]
			check.Name = cmp.Or(check.Name, fmt.Sprintf("service: %q check", service.Name))
			check.TaskName = cmp.Or(check.TaskName, service.TaskName)
		}
		constrainToProvider(group, task, service)
	}
}

// constrainToProvider keeps a group to nodes that can register the service.
func constrainToProvider(group *api.TaskGroup, task *api.Task, service *api.Service) {
	switch service.Provider {
	case model.ProviderNomad:
		implyOnce(&group.Constraints, api.NewConstraint("${attr.nomad.service_discovery}", "=", "true"))
		if len(service.Checks) > 0 {
			implyOnce(&group.Constraints, api.NewConstraint("${attr.nomad.version}", api.ConstraintSemver, ">= 1.4.0"))
		}
	case model.ProviderConsul:
		if task != nil {
			constrainToConsul(&task.Constraints)
		} else {
			constrainToConsul(&group.Constraints)
		}
	}
}

func implyOnce(constraints *[]*api.Constraint, implied *api.Constraint) {
	if !slices.ContainsFunc(*constraints, func(c *api.Constraint) bool { return *c == *implied }) {
		*constraints = append(*constraints, implied)
	}
}

// declaredService is a service with what surrounds it. A service of the group has no task.
type declaredService struct {
	*api.Service
	group *api.TaskGroup
	task  *api.Task
}

func checkServices(inGroup place, _ *api.Job, group *api.TaskGroup) {
	type identity struct {
		task       *api.Task
		name, port string
	}
	known, provider := seen[identity]{}, ""
	for task, service := range model.Services(group) {
		p := inGroup
		if task != nil {
			p = p.inTask(task)
		}
		p = p.in("service " + quote(service.Name))
		if known.again(identity{task, service.Name, service.PortLabel}) {
			p.refuse("", "is defined more than once with port %s", quote(service.PortLabel))
		}
		if provider = cmp.Or(provider, service.Provider); provider != service.Provider {
			p.refuse("provider", "must be %s like the group's other services, not %s", quote(provider), quote(service.Provider))
		}
		declaredService{service, group, task}.check(p)
	}
}

func (s declaredService) check(p place) {
	if name := runtimeName().ReplaceAllString(s.Name, "x"); len(name) > maxServiceNameBytes || !serviceName().MatchString(name) {
		p.refuse("name", "must be a DNS label: at most %d letters, digits and inner dashes", maxServiceNameBytes)
	}
	p.oneOf("provider", s.Provider, model.ProviderConsul, model.ProviderNomad)
	checkOnUpdate(p, s.OnUpdate)
	if s.task == nil {
		p.oneOf("address_mode", s.AddressMode, model.AddressAuto, model.AddressHost, model.AddressAlloc, model.AddressAllocIPv6)
	} else {
		p.oneOf("address_mode", s.AddressMode, model.AddressAuto, model.AddressHost, model.AddressDriver)
	}
	if s.Address != "" && s.AddressMode != model.AddressAuto {
		p.refuse("address_mode", "must be auto when address is set, not %s", quote(s.AddressMode))
	}
	s.checkPort(p, s.PortLabel, s.AddressMode)
	s.checkTaskName(p, s.TaskName, place.warn)
	if s.Provider == model.ProviderNomad {
		onlyForConsul(p, place.warn, []setField{
			{"meta", s.Meta != nil}, {"canary_meta", s.CanaryMeta != nil}, {"tagged_addresses", s.TaggedAddresses != nil},
			{"weights", s.Weights != nil}, {"enable_tag_override", s.EnableTagOverride}, {"identity", s.Identity != nil},
		})
	}
	for _, check := range s.Checks {
		s.checkCheck(p.in("check "+quote(check.Name)), check)
	}
}

func checkOnUpdate(p place, onUpdate string) {
	p.oneOf("on_update", onUpdate, api.OnUpdateRequireHealthy, api.OnUpdateIgnoreWarn, api.OnUpdateIgnore)
}

// checkPort wants a label of the group or of the task. A number is for a network with ports of its own.
func (s declaredService) checkPort(p place, label, mode string) {
	if label == "" || s.hasPort(label) {
		return
	}
	number, err := strconv.Atoi(label)
	switch {
	case err == nil && s.task != nil && mode != model.AddressDriver && s.Address == "":
		p.refuse("port", `%s is a number, which in a task needs address_mode "driver" or an address`, quote(label))
	case err == nil:
		p.between("port", number, 1, 65535)
	case mode != model.AddressDriver && !strings.Contains(label, "${"):
		p.refuse("port", "%s is not the label of a port in a network block", quote(label))
	}
}

func (s declaredService) hasPort(label string) bool {
	networks := s.group.Networks
	if s.task != nil {
		networks = slices.Concat(networks, s.task.Resources.Networks)
	}
	labelled := func(port api.Port) bool { return port.Label == label }
	return slices.ContainsFunc(networks, func(network *api.NetworkResource) bool {
		return slices.ContainsFunc(network.ReservedPorts, labelled) || slices.ContainsFunc(network.DynamicPorts, labelled)
	})
}

func (s declaredService) checkTaskName(p place, name string, unknown severity) {
	switch {
	case name == "":
	case s.task != nil && name != s.task.Name:
		p.refuse("task", "must be the task that holds the service, not %s", quote(name))
	case !slices.ContainsFunc(s.group.Tasks, func(task *api.Task) bool { return task.Name == name }):
		unknown(p, "task", "%s is not a task of the group", quote(name))
	}
}

type setField struct {
	name string
	set  bool
}

func onlyForConsul(p place, report severity, fields []setField) {
	for _, field := range fields {
		if field.set {
			report(p, field.name, "works only with the provider consul")
		}
	}
}
