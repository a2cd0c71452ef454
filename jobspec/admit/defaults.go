package admit

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	defaultName        = "default" // of a host network, an identity and a Consul cluster
	defaultAudience    = "nomadproject.io"
	defaultKillTimeout = 5 * time.Second
)

// prune drops nil elements and turns empty lists and maps into nil, so that equal jobs have equal JSON.
// It leaves the contents of untyped maps, such as a driver's config, alone.
func prune(job *api.Job) { pruneValue(reflect.ValueOf(job)) }

func pruneValue(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		pruneValue(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			pruneValue(v.Field(i))
		}
	case reflect.Slice:
		kept := 0
		for i := range v.Len() {
			if element := v.Index(i); !isNilPointer(element) {
				pruneValue(element)
				v.Index(kept).Set(element)
				kept++
			}
		}
		if v.SetLen(kept); kept == 0 {
			v.SetZero()
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			if isNilPointer(element) {
				v.SetMapIndex(key, reflect.Value{})
			} else if element.Kind() == reflect.Pointer {
				pruneValue(element)
			}
		}
		if v.Len() == 0 {
			v.SetZero()
		}
	}
}

func isNilPointer(v reflect.Value) bool { return v.Kind() == reflect.Pointer && v.IsNil() }

// applyDefaults gives a pruned job the values that upstream would store for it.
func applyDefaults(job *api.Job, opts Options) {
	job.Priority = new(cmp.Or(value(job.Priority), opts.DefaultPriority))
	job.Canonicalize()

	if *job.Region == "" || *job.Region == api.GlobalRegion {
		job.Region = new(opts.Region)
	}
	job.Namespace = new(cmp.Or(*job.Namespace, api.DefaultNamespace))
	job.NodePool = new(cmp.Or(*job.NodePool, api.NodePoolDefault))
	if job.Datacenters == nil {
		job.Datacenters = []string{"*"}
	}
	if job.ParameterizedJob != nil {
		job.ParameterizedJob.Payload = cmp.Or(job.ParameterizedJob.Payload, "optional")
	}
	// Canonicalize has merged these into the groups.
	job.Update = updateSummary(job.Update)
	job.Reschedule, job.Migrate, job.ConsulNamespace = nil, nil, new("")
	clearServerFields(job)

	for _, group := range job.TaskGroups {
		defaultGroup(job, group)
	}
}

// updateSummary is what upstream keeps of the job's own update block.
func updateSummary(update *api.UpdateStrategy) *api.UpdateStrategy {
	summary := &api.UpdateStrategy{
		Stagger: new(time.Duration), MaxParallel: new(0), HealthCheck: new(""),
		MinHealthyTime: new(time.Duration), HealthyDeadline: new(time.Duration), ProgressDeadline: new(time.Duration),
		Canary: new(0), AutoRevert: new(false), AutoPromote: new(false),
	}
	if update != nil && *update.MaxParallel > 0 {
		summary.Stagger, summary.MaxParallel = update.Stagger, update.MaxParallel
	}
	return summary
}

func clearServerFields(job *api.Job) {
	job.Status, job.StatusDescription, job.Stable, job.NomadTokenID = nil, nil, nil, nil
	job.Version, job.VersionTag, job.SubmitTime = nil, nil, nil
	job.CreateIndex, job.ModifyIndex, job.JobModifyIndex = nil, nil, nil
	job.ParentID, job.Dispatched, job.DispatchIdempotencyToken = new(""), false, new("")
}

func defaultGroup(job *api.Job, group *api.TaskGroup) {
	group.ShutdownDelay = nilIfZero(group.ShutdownDelay)
	group.MaxRunDuration = nilIfZero(group.MaxRunDuration)
	dropRetiredDisconnect(group)
	if d := group.Disconnect; d != nil {
		d.LostAfter, d.StopOnClientAfter = new(value(d.LostAfter)), new(value(d.StopOnClientAfter))
		d.Reconcile = new(cmp.Or(*d.Reconcile, api.ReconcileOptionBestScore))
	}
	if group.Scaling != nil {
		setScalingTarget(group.Scaling, job, group)
	}
	defaultNetworks(group.Networks)
	for _, task := range group.Tasks {
		defaultTask(task)
		for _, policy := range task.ScalingPolicies {
			policy.Enabled = cmp.Or(policy.Enabled, new(true))
			policy.Min, policy.Max = new(value(policy.Min)), new(value(policy.Max))
			setScalingTarget(policy, job, group)
			policy.Target["Task"] = task.Name
		}
	}
	constrainToSignals(group)
}

//nolint:staticcheck // These fields are deprecated, which is why they are dropped.
func dropRetiredDisconnect(group *api.TaskGroup) {
	group.MaxClientDisconnect, group.StopAfterClientDisconnect, group.PreventRescheduleOnLost = nil, nil, new(false)
}

func setScalingTarget(policy *api.ScalingPolicy, job *api.Job, group *api.TaskGroup) {
	policy.ID, policy.Namespace, policy.CreateIndex, policy.ModifyIndex = "", "", 0, 0
	policy.Target = map[string]string{"Namespace": *job.Namespace, "Job": *job.ID, "Group": *group.Name}
}

func defaultTask(task *api.Task) {
	task.KillTimeout = new(cmp.Or(*task.KillTimeout, defaultKillTimeout))
	task.LogConfig.Enabled = nil
	r := task.Resources
	r.MemoryMaxMB, r.SecretsMB, r.IOPS, r.DiskMB = new(value(r.MemoryMaxMB)), new(value(r.SecretsMB)), new(value(r.IOPS)), new(0)
	defaultNetworks(r.Networks)
	defaultIdentity(task)
}

// defaultIdentity gives the task its default identity, which a submitter may also have put among the named ones.
func defaultIdentity(task *api.Task) {
	var named []*api.WorkloadIdentity
	for _, identity := range task.Identities {
		if isCustomName(identity.Name) {
			named = append(named, identity)
		} else {
			task.Identity = identity
		}
	}
	task.Identities = named
	task.Identity = cmp.Or(task.Identity, new(api.WorkloadIdentity))
	if !isCustomName(task.Identity.Name) {
		task.Identity.Name, task.Identity.Audience = defaultName, []string{defaultAudience}
	}
}

func isCustomName(name string) bool { return name != "" && name != defaultName }

func defaultNetworks(networks []*api.NetworkResource) {
	for _, network := range networks {
		network.Device = ""
		network.MBits = nilIfZero(network.MBits)
		for _, ports := range [][]api.Port{network.ReservedPorts, network.DynamicPorts} {
			for i := range ports {
				ports[i].HostNetwork = cmp.Or(ports[i].HostNetwork, defaultName)
			}
		}
	}
}

// constrainToSignals restricts a group to nodes that support the kill signals of its tasks.
func constrainToSignals(group *api.TaskGroup) {
	var signals []string
	for _, task := range group.Tasks {
		if task.KillSignal != "" {
			signals = append(signals, task.KillSignal)
		}
	}
	if len(signals) == 0 {
		return
	}
	slices.Sort(signals)
	addConstraintOnce(&group.Constraints, api.NewConstraint("${attr.os.signals}", api.ConstraintSetContains, strings.Join(slices.Compact(signals), ",")))
}

func nilIfZero[T comparable](pointer *T) *T {
	var zero T
	if value(pointer) == zero {
		return nil
	}
	return pointer
}
