package admit

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/measure"
	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

const (
	maxJobBytes      = 4 << 20 // as JSON, with its defaults
	maxNesting       = 64      // of a job's JSON
	maxGroups        = 1000
	maxTasksPerGroup = 256
	maxCrons         = 100
	maxNameBytes     = 1024
	maxTaskNameBytes = 200 // leaves room for the suffixes of log files in a 255-byte file name
	maxUIDescription = 1000
	maxAmount        = math.MaxInt32
	// The scheduler goes through these lists for each group and node.
	maxRules = 1000
	// Each allocation stores its ports.
	maxPortsPerGroup  = 10_000
	maxPortLabelBytes = 200
)

// copyWithinLimits copies a job through JSON, so that it reads the same whether or not it came over HTTP.
func copyWithinLimits(job *api.Job) (*api.Job, error) {
	if job == nil {
		return nil, errors.New("no job was submitted")
	}
	if n := len(job.TaskGroups); n > maxGroups {
		return nil, fmt.Errorf("job: has %d groups; the limit is %d", n, maxGroups)
	}
	for _, group := range job.TaskGroups {
		if group == nil {
			continue
		}
		if err := checkCounts(group); err != nil {
			return nil, fmt.Errorf("group %s: %w", diag.Quote(value(group.Name)), err)
		}
	}
	data, err := encodeWithinLimit(job)
	if err != nil {
		return nil, err
	}
	if depth := measure.JSON(data).Depth; depth > maxNesting {
		return nil, fmt.Errorf("job: a config or policy nests %d levels deep; the limit is %d", depth, maxNesting)
	}
	duplicate := new(api.Job)
	if err := json.Unmarshal(data, duplicate); err != nil {
		return nil, fmt.Errorf("job: cannot be read back from JSON: %w", err)
	}
	return duplicate, nil
}

func encodeWithinLimit(job *api.Job) ([]byte, error) {
	data, err := json.Marshal(job)
	if err != nil {
		return nil, fmt.Errorf("job: cannot be written as JSON: %w", err)
	}
	if len(data) > maxJobBytes {
		return nil, fmt.Errorf("job: takes %d bytes as JSON; the limit is %d", len(data), maxJobBytes)
	}
	return data, nil
}

// checkCounts runs first, because later checks compare tasks, services and ports with each other.
func checkCounts(group *api.TaskGroup) error {
	if n := len(group.Tasks); n > maxTasksPerGroup {
		return fmt.Errorf("has %d tasks; the limit is %d", n, maxTasksPerGroup)
	}
	services, networks := slices.Clone(group.Services), slices.Clone(group.Networks)
	for _, task := range slices.DeleteFunc(slices.Clone(group.Tasks), isNil) {
		services, networks = append(services, task.Services...), append(networks, value(task.Resources).Networks...)
	}
	services = slices.DeleteFunc(services, isNil)
	checks, ports := 0, 0
	for _, service := range services {
		checks += len(service.Checks)
	}
	for _, network := range slices.DeleteFunc(networks, isNil) {
		ports += len(network.ReservedPorts) + len(network.DynamicPorts)
	}
	if len(services) > maxServices || checks > maxChecks {
		return fmt.Errorf("service is limited to %d services and %d checks in a group, not %d and %d", maxServices, maxChecks, len(services), checks)
	}
	if ports > maxPortsPerGroup {
		return fmt.Errorf("has %d ports; the limit is %d", ports, maxPortsPerGroup)
	}
	return nil
}

var errDefaultsTooLarge = fmt.Errorf("job: with its defaults, takes more than the limit of %d bytes as JSON", maxJobBytes)

// completeWithinLimit fills in defaults. They copy the job's text into each group, task and check,
// so the result is measured before anything is built from it.
func completeWithinLimit(job *api.Job, opts Options) error {
	// The margin is for an estimate that errs upwards.
	if serviceNameBytes(job) > 8*maxJobBytes {
		return errDefaultsTooLarge
	}
	applyDefaults(job, opts)
	completeGroups(job)
	if measure.Text(job) > maxJobBytes {
		return errDefaultsTooLarge
	}
	return nil
}

// serviceNameBytes estimates the names that services and checks will take from their job, group and task.
func serviceNameBytes(job *api.Job) (total int) {
	for _, group := range job.TaskGroups {
		for task, service := range model.Services(group) {
			base := len(value(job.ID)) + len(value(job.Name)) + len(value(group.Name)) + len(value(task).Name)
			total += (len(service.Name) + base*(1+strings.Count(service.Name, "${"))) * (1 + len(service.Checks))
		}
	}
	return total
}

// checkListLength refuses a list of more than maxRules entries. It reports whether the entries should be checked.
func checkListLength(at diag.Scope, field string, n int) bool {
	if n > maxRules {
		at.Refuse(field, "has %d entries; the limit is %d", n, maxRules)
	}
	return n <= maxRules
}

// checkAmount checks a quantity that the scheduler adds up or multiplies, and that must therefore not overflow.
func checkAmount(at diag.Scope, field string, n, low int) {
	diag.AtLeast(at, field, n, low)
	if n > maxAmount {
		at.Refuse(field, "must be at most %d, not %d", maxAmount, n)
	}
}
