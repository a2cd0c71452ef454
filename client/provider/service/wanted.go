package service

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/jobspec/templatetext"
)

// declared is a service as the job has it. A service of the group has no task.
type declared struct {
	*api.Service
	group *api.TaskGroup
	task  *api.Task
}

func (d declared) taskName() string {
	if d.task == nil {
		return ""
	}
	return d.task.Name
}

// servingTasks are the tasks that serve the service: its own, the one
// that it names, or else the group's main tasks.
func (d declared) servingTasks() (tasks []*api.Task) {
	if d.task != nil {
		return []*api.Task{d.task}
	}
	for _, task := range d.group.Tasks {
		main := task.Lifecycle == nil || task.Lifecycle.Hook == ""
		if task.Name == d.TaskName && (main || task.Lifecycle.Sidecar) {
			return []*api.Task{task}
		} else if main {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// inCatalog reports whether the service belongs in the catalog now. A group's service is
// there before each start of its tasks, so that they, their templates and prestart tasks can find it.
func (d declared) inCatalog(view provide.View) bool {
	switch {
	case d.task != nil:
		return view.Tasks[d.task.Name].Up()
	case view.Ending:
		return false
	}
	servers := d.servingTasks()
	return len(servers) == 0 || d.triggersOwnRestarts() || slices.ContainsFunc(servers, func(spec *api.Task) bool {
		task := view.Tasks[spec.Name]
		if task.Phase == lifecycle.Waiting {
			// Peers that exit until they see each other might never be up at the same time.
			return task.StartedAt.IsZero() || d.inPrestart(view) || d.lookedUpByGroup()
		}
		return task.Up() || task.Phase == lifecycle.Starting
	})
}

// inPrestart reports whether a prestart task keeps the main tasks from starting.
func (d declared) inPrestart(view provide.View) bool {
	return slices.ContainsFunc(d.group.Tasks, func(spec *api.Task) bool {
		task := view.Tasks[spec.Name]
		return spec.Lifecycle != nil && spec.Lifecycle.Hook == api.TaskLifecycleHookPrestart &&
			(task.Phase == lifecycle.Starting || task.Up() && !spec.Lifecycle.Sidecar)
	})
}

// lookedUpByGroup reports whether a template of the group looks this service up. That is how
// peers find each other, and their checks may not pass until they have.
func (d declared) lookedUpByGroup() bool {
	return d.anyTemplate(func(template *api.Template) bool { return looksUp(template, d.Name) })
}

// triggersOwnRestarts reports whether such a template restarts its task on a change. If that restart
// withdrew the service, it would restart the task's peers, and they the task, without end.
func (d declared) triggersOwnRestarts() bool {
	return d.anyTemplate(func(template *api.Template) bool {
		return *template.ChangeMode == "restart" && looksUp(template, d.Name)
	})
}

// anyTemplate is false for the service of a task.
func (d declared) anyTemplate(fits func(*api.Template) bool) bool {
	return d.task == nil && slices.ContainsFunc(d.group.Tasks, func(task *api.Task) bool { return slices.ContainsFunc(task.Templates, fits) })
}

// looksUp finds a call such as `service "tag.NAME|any"`. A name that the call computes might be any.
func looksUp(template *api.Template, name string) bool {
	if !strings.Contains(*template.EmbeddedTmpl, "ervice") {
		return false
	}
	return slices.ContainsFunc(templatetext.Calls(*template.EmbeddedTmpl, *template.LeftDelim, *template.RightDelim), func(call templatetext.Call) bool {
		switch {
		case call.Func != "service" && call.Func != "nomadService":
			return false
		case len(call.Texts) == 0 || strings.Contains(name, "${"):
			return true
		}
		return slices.Contains(strings.FieldsFunc(call.Texts[0], func(r rune) bool { return strings.ContainsRune(".@|~?", r) }), name)
	})
}

// expected reports whether the allocation's health waits for the service.
func (d declared) expected(view provide.View) bool {
	if d.task == nil {
		return slices.ContainsFunc(d.servingTasks(), func(task *api.Task) bool { return view.Tasks[task.Name].Phase != lifecycle.Dead })
	}
	poststop := d.task.Lifecycle != nil && d.task.Lifecycle.Hook == api.TaskLifecycleHookPoststop
	return !poststop && view.Tasks[d.task.Name].Phase != lifecycle.Dead
}
