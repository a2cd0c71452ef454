package jobspec

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"
)

// These blocks accept more than the hcl tags of their api structs declare.
type (
	jobBlock struct {
		api.Job
		inherited
		Tasks []*api.Task `hcl:"task,block"`
	}
	groupBlock struct {
		api.TaskGroup
		inherited
	}
	// inherited is what a job or a group declares for all of its tasks.
	inherited struct {
		Vault   *api.Vault    `hcl:"vault,block"`
		Secrets []*api.Secret `hcl:"secret,block"`
	}
	taskBlock struct {
		api.Task
		ScalingPolicies []*taskScalingBlock `hcl:"scaling,block"`
	}
	taskScalingBlock struct {
		api.ScalingPolicy
		Resource string `hcl:",label"`
		at       hcl.Range
	}
)

// takesMapAttributes are the blocks where meta and env may also be arguments.
var takesMapAttributes = map[reflect.Type]bool{
	reflect.TypeFor[jobBlock]():   true,
	reflect.TypeFor[groupBlock](): true,
	reflect.TypeFor[taskBlock]():  true,
}

// decodeBlock adds the language's shorthands and defaults to decodeStruct.
func (d *decoder) decodeBlock(b block, target any) {
	switch t := target.(type) {
	case *api.TaskGroup:
		*t = d.decodeGroup(b)
	case *api.Task:
		*t = d.decodeTask(b)
	case *api.Constraint:
		*t = d.decodeConstraint(b)
	case *api.Affinity:
		*t = d.decodeAffinity(b)
	case *api.ScalingPolicy:
		d.decodeGroupScaling(b, t)
	case *taskScalingBlock:
		d.decodeTaskScaling(b, t)
	default:
		d.decodeStruct(b, target)
		setDefaults(target)
	}
}

func setDefaults(target any) {
	switch t := target.(type) {
	case *api.PeriodicConfig:
		if t.Spec != nil || t.Specs != nil {
			t.SpecType = new(api.PeriodicSpecCron)
		}
	case *api.Vault:
		t.Env = cmp.Or(t.Env, new(true))
		t.DisableFile = cmp.Or(t.DisableFile, new(false))
		t.ChangeMode = cmp.Or(t.ChangeMode, new("restart"))
	case *api.Template:
		t.ChangeMode = cmp.Or(t.ChangeMode, new("restart"))
		t.Perms = cmp.Or(t.Perms, new("0644"))
		t.Splay = cmp.Or(t.Splay, new(5*time.Second))
		t.ErrMissingKey = cmp.Or(t.ErrMissingKey, new(false))
	case *api.ChangeScript:
		t.Timeout = cmp.Or(t.Timeout, new(5*time.Second))
		t.FailOnError = cmp.Or(t.FailOnError, new(false))
		if t.Args == nil {
			t.Args = []string{}
		}
	}
}

func (d *decoder) decodeJob(b block) *api.Job {
	var job jobBlock
	d.decodeStruct(b, &job)
	job.ID = cmp.Or(job.ID, new(b.Labels[0]))
	job.Name = cmp.Or(job.Name, new(b.Labels[0]))

	var groups []*api.TaskGroup
	for _, task := range job.Tasks {
		groups = append(groups, &api.TaskGroup{Name: new(task.Name), Tasks: []*api.Task{task}})
	}
	job.TaskGroups = append(groups, job.TaskGroups...)
	for _, group := range job.TaskGroups {
		d.inherit(b, job.inherited, group.Tasks)
	}
	return &job.Job
}

func (d *decoder) decodeGroup(b block) api.TaskGroup {
	var group groupBlock
	d.decodeStruct(b, &group)
	d.inherit(b, group.inherited, group.Tasks)
	d.splitPorts(b, group.Networks)
	return group.TaskGroup
}

// inherit copies a job's or group's vault and secret blocks into its tasks.
func (d *decoder) inherit(b block, from inherited, tasks []*api.Task) {
	if len(tasks) == 0 || d.failed() {
		return
	}
	encoded, _ := json.Marshal(from) // only for its size, which each task adds to the job
	for _, task := range tasks {
		if !d.spend(b.DefRange, len(from.Secrets), len(encoded)) {
			return
		}
		if task.Vault == nil && from.Vault != nil {
			task.Vault = new(*from.Vault)
		}
		for _, secret := range from.Secrets {
			task.Secrets = append(task.Secrets, new(*secret))
		}
	}
}

func (d *decoder) decodeTask(b block) api.Task {
	var decoded taskBlock
	d.decodeStruct(b, &decoded)
	task := decoded.Task

	seen := map[string]bool{}
	for _, scaling := range decoded.ScalingPolicies {
		if seen[scaling.Type] {
			d.fail(scaling.at, "Duplicate scaling block", "The task already has a policy for %q.", scaling.Resource)
		}
		seen[scaling.Type] = true
		task.ScalingPolicies = append(task.ScalingPolicies, &scaling.ScalingPolicy)
	}

	isDefault := func(identity *api.WorkloadIdentity) bool { return identity.Name == "" || identity.Name == "default" }
	if i := slices.IndexFunc(task.Identities, isDefault); i >= 0 {
		task.Identity = task.Identities[i]
		task.Identities = slices.Delete(task.Identities, i, i+1)
	}
	if task.Resources != nil {
		d.splitPorts(b, task.Resources.Networks)
	}
	return task
}

// splitPorts moves the port blocks with a static number to the reserved ports.
func (d *decoder) splitPorts(b block, networks []*api.NetworkResource) {
	for _, network := range networks {
		ports := network.DynamicPorts
		if len(ports) == 0 {
			continue
		}
		if len(network.ReservedPorts) > 0 {
			d.warn(b.DefRange, "reserved_ports is ignored in a network that has port blocks")
		}
		network.DynamicPorts, network.ReservedPorts = nil, nil
		for _, port := range ports {
			if port.Value > 0 {
				network.ReservedPorts = append(network.ReservedPorts, port)
			} else {
				network.DynamicPorts = append(network.DynamicPorts, port)
			}
		}
	}
}

func (d *decoder) decodeGroupScaling(b block, policy *api.ScalingPolicy) {
	attrs := d.decodeStruct(b, policy)
	if attrs["max"] == nil {
		d.fail(b.DefRange, "Missing required argument", `A group's scaling block needs "max".`)
	}
	d.setScalingType(policy, attrs, api.ScalingPolicyTypeHorizontal)
}

func (d *decoder) decodeTaskScaling(b block, scaling *taskScalingBlock) {
	attrs := d.decodeStruct(b, scaling)
	scaling.at = b.DefRange
	resource := strings.ToLower(scaling.Resource)
	if resource != "cpu" && resource != "mem" {
		d.fail(b.DefRange, "Invalid scaling policy name", `A task scales "cpu" or "mem", not %q.`, scaling.Resource)
	}
	d.setScalingType(&scaling.ScalingPolicy, attrs, "vertical_"+resource)
}

func (d *decoder) setScalingType(policy *api.ScalingPolicy, attrs hcl.Attributes, want string) {
	if policy.Type != "" && policy.Type != want {
		d.fail(attrs["type"].Expr.Range(), "Invalid scaling policy type", "Here it can only be %q, not %q.", want, policy.Type)
	}
	policy.Type = want
}
