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

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

const (
	maxServiceNameBytes = 63
	// maxChecks bounds the goroutines and connections that one allocation's checks cost its node.
	maxServices, maxChecks = 256, 256
)

var (
	serviceName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`) })
	interpolation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}]+\}`) })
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

// constrainToProvider restricts a group to nodes that can register the service.
func constrainToProvider(group *api.TaskGroup, task *api.Task, service *api.Service) {
	switch service.Provider {
	case model.ProviderNomad:
		addConstraintOnce(&group.Constraints, api.NewConstraint("${attr.nomad.service_discovery}", "=", "true"))
		if len(service.Checks) > 0 {
			addConstraintOnce(&group.Constraints, api.NewConstraint("${attr.nomad.version}", api.ConstraintSemver, ">= 1.4.0"))
		}
	case model.ProviderConsul:
		if task != nil {
			constrainToConsul(&task.Constraints)
		} else {
			constrainToConsul(&group.Constraints)
		}
	}
}

func addConstraintOnce(constraints *[]*api.Constraint, implied *api.Constraint) {
	if !slices.ContainsFunc(*constraints, func(c *api.Constraint) bool { return *c == *implied }) {
		*constraints = append(*constraints, implied)
	}
}

// declaredService is a service with its group and task. The task is nil for a group service.
type declaredService struct {
	*api.Service
	group *api.TaskGroup
	task  *api.Task
}

func checkServices(groupScope diag.Scope, _ *api.Job, group *api.TaskGroup) {
	type identity struct {
		task       *api.Task
		name, port string
	}
	known, provider := seen[identity]{}, ""
	for task, service := range model.Services(group) {
		at := groupScope
		if task != nil {
			at = at.InTask(task)
		}
		at = at.In("service " + diag.Quote(service.Name))
		if known.again(identity{task, service.Name, service.PortLabel}) {
			at.Refuse("", "is defined more than once with port %s", diag.Quote(service.PortLabel))
		}
		if provider = cmp.Or(provider, service.Provider); provider != service.Provider {
			at.Refuse("provider", "must be %s like the group's other services, not %s", diag.Quote(provider), diag.Quote(service.Provider))
		}
		declaredService{service, group, task}.check(at)
	}
}

func (s declaredService) check(at diag.Scope) {
	if name := interpolation().ReplaceAllString(s.Name, "x"); len(name) > maxServiceNameBytes || !serviceName().MatchString(name) {
		at.Refuse("name", "must be a DNS label: at most %d letters, digits and inner dashes", maxServiceNameBytes)
	}
	at.OneOf("provider", s.Provider, model.ProviderConsul, model.ProviderNomad)
	checkOnUpdate(at, s.OnUpdate)
	if s.task == nil {
		at.OneOf("address_mode", s.AddressMode, model.AddressAuto, model.AddressHost, model.AddressAlloc, model.AddressAllocIPv6)
	} else {
		at.OneOf("address_mode", s.AddressMode, model.AddressAuto, model.AddressHost, model.AddressDriver)
	}
	if s.Address != "" && s.AddressMode != model.AddressAuto {
		at.Refuse("address_mode", "must be auto when address is set, not %s", diag.Quote(s.AddressMode))
	}
	s.checkPort(at, s.PortLabel, s.AddressMode)
	s.checkTaskName(at, s.TaskName, diag.Scope.Warn)
	if s.Provider == model.ProviderNomad {
		onlyForConsul(at, diag.Scope.Warn, []setField{
			{"meta", s.Meta != nil}, {"canary_meta", s.CanaryMeta != nil}, {"tagged_addresses", s.TaggedAddresses != nil},
			{"weights", s.Weights != nil}, {"enable_tag_override", s.EnableTagOverride}, {"identity", s.Identity != nil},
		})
	}
	for _, check := range s.Checks {
		s.checkCheck(at.In("check "+diag.Quote(check.Name)), check)
	}
}

func checkOnUpdate(at diag.Scope, onUpdate string) {
	at.OneOf("on_update", onUpdate, api.OnUpdateRequireHealthy, api.OnUpdateIgnoreWarn, api.OnUpdateIgnore)
}

// checkPort accepts a port label of the group or the task, or a number where the address is not the host's.
func (s declaredService) checkPort(at diag.Scope, label, mode string) {
	if label == "" || s.hasPort(label) {
		return
	}
	number, err := strconv.Atoi(label)
	switch {
	case err == nil && s.task != nil && mode != model.AddressDriver && s.Address == "":
		at.Refuse("port", `%s is a number, which in a task needs address_mode "driver" or an address`, diag.Quote(label))
	case err == nil:
		at.Between("port", number, 1, 65535)
	case mode != model.AddressDriver && !strings.Contains(label, "${"):
		at.Refuse("port", "%s is not the label of a port in a network block", diag.Quote(label))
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

func (s declaredService) checkTaskName(at diag.Scope, name string, unknown diag.Severity) {
	switch {
	case name == "":
	case s.task != nil && name != s.task.Name:
		at.Refuse("task", "must be the task that holds the service, not %s", diag.Quote(name))
	case !slices.ContainsFunc(s.group.Tasks, func(task *api.Task) bool { return task.Name == name }):
		unknown(at, "task", "%s is not a task of the group", diag.Quote(name))
	}
}

type setField struct {
	name string
	set  bool
}

func onlyForConsul(at diag.Scope, report diag.Severity, fields []setField) {
	for _, field := range fields {
		if field.set {
			report(at, field.name, "works only with the provider consul")
		}
	}
}

// constrainToConsul asks for the oldest Consul that Drover is tested with. A job
// that was read back from upstream already asks for a newer one.
func constrainToConsul(constraints *[]*api.Constraint) {
	newer := api.NewConstraint("${attr.consul.version}", api.ConstraintSemver, ">= 1.8.0")
	if !slices.ContainsFunc(*constraints, func(c *api.Constraint) bool { return *c == *newer }) {
		addConstraintOnce(constraints, api.NewConstraint(newer.LTarget, newer.Operand, ">= 1.7.0"))
	}
}
