package transfer

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"
)

// A taskInJob is a task with its group and job.
type taskInJob struct {
	*api.Task
	group *api.TaskGroup
	job   *api.Job
}

func tasksOf(job *api.Job) (tasks []taskInJob) {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			tasks = append(tasks, taskInJob{task, group, job})
		}
	}
	return tasks
}

func (t taskInJob) hasService(provider string) bool {
	return slices.ContainsFunc(slices.Concat(t.Services, t.group.Services), func(s *api.Service) bool { return s.Provider == provider })
}

// A difference is a way in which a job that Drover accepts behaves differently from upstream.
type difference struct {
	// The page is the one under docs/ that describes it.
	text, page string
	applies    func(taskInJob) bool
}

var differences = []difference{
	{
		"\"job stop\" and \"alloc stop\" return only when the tasks have ended, and a successor waits for their ports and volumes", "differences",
		func(taskInJob) bool { return true },
	},
	{
		"\"alloc restart\" waits for shutdown_delay too", "differences",
		func(t taskInJob) bool { return t.ShutdownDelay > 0 || ptr.Deref(t.group.ShutdownDelay) > 0 },
	},
	{
		"A drain stops system jobs after all else, and is complete only after them", "differences",
		func(t taskInJob) bool { return ptr.Deref(t.job.Type) == api.JobTypeSystem },
	},
	{
		"A batch allocation that a drain cuts short is replaced at once", "differences",
		func(t taskInJob) bool { return ptr.Deref(t.job.Type) == api.JobTypeBatch },
	},
	{
		"A poststop task gets its restart attempts only once", "differences",
		func(t taskInJob) bool { return ptr.Deref(t.Lifecycle).Hook == api.TaskLifecycleHookPoststop },
	},
	{
		"A raw_exec task with a user has only that user's groups, not group 0", "differences",
		func(t taskInJob) bool { return t.Driver == "raw_exec" && t.User != "" },
	},
	{
		"Under exec and java the chroot's system directories are read-only, and sudo does not work", "reference/exec",
		taskInJob.isJailed,
	},
	{
		"Docker's own log of a container is kept otherwise, and no pause image is pulled", "differences",
		func(t taskInJob) bool { return t.Driver == "docker" },
	},
	{
		"A template reacts only to its own inputs, and an outage of their source never kills the task", "reference/templates",
		func(t taskInJob) bool { return len(t.Templates) > 0 },
	},
	{
		"A change_script under exec runs as the task's user, not as root", "reference/templates",
		func(t taskInJob) bool {
			return t.Driver == "exec" && slices.ContainsFunc(t.Templates, func(each *api.Template) bool { return each.ChangeScript != nil })
		},
	},
	{
		"A service of the nomad provider is listed once its checks pass", "reference/services",
		func(t taskInJob) bool { return t.hasService("nomad") },
	},
	{
		"The IDs of Consul services and checks start with _drover-, not _nomad-", "reference/consul",
		func(t taskInJob) bool { return t.hasService("consul") },
	},
	{
		"A CSI plugin is stopped only after its volumes are unmounted", "reference/csi-plugins",
		func(t taskInJob) bool { return t.CSIPluginConfig != nil },
	},
}

// moveDifferences come of moving to another cluster, so a takeover has none of them.
var moveDifferences = []difference{
	{
		"A service of the nomad provider is listed only in its own cluster: move it together with its consumers", "guides/side-by-side",
		func(t taskInJob) bool { return t.hasService("nomad") },
	},
	{
		"Identities are signed with new keys, which Vault, Consul and whatever else checks them must trust", "guides/side-by-side",
		func(t taskInJob) bool {
			return t.Vault != nil || len(t.Identities) > 0 ||
				slices.ContainsFunc(slices.Concat(t.Services, t.group.Services), func(s *api.Service) bool { return s.Identity != nil })
		},
	},
	{
		"A sticky or migrating ephemeral_disk starts empty in the new cluster", "guides/side-by-side",
		func(t taskInJob) bool {
			return ptr.Deref(ptr.Deref(t.group.EphemeralDisk).Sticky) || ptr.Deref(ptr.Deref(t.group.EphemeralDisk).Migrate)
		},
	},
}

// differencesOf returns the differences that apply to an admitted job.
func (c *Check) differencesOf(ref Ref, job *api.Job) (entries []Entry) {
	tasks, all := tasksOf(job), differences
	if !c.InPlace {
		all = slices.Concat(differences, moveDifferences)
	}
	for _, d := range all {
		if slices.ContainsFunc(tasks, d.applies) {
			entries = append(entries, ref.entry(Differs, "%s (docs/%s.md)", d.text, d.page))
		}
	}
	text, _ := json.Marshal(job) // admission has encoded it before
	facts := regexp.MustCompile(`attr\.(unique\.)?platform\.[\w.-]+`).FindAllString(string(text), -1)
	for _, fact := range slices.Compact(slices.Sorted(slices.Values(facts))) {
		entries = append(entries, ref.entry(Lost, "no node will have ${%s}, since Drover asks no cloud for metadata; put the value in client.meta", fact))
	}
	return entries
}
