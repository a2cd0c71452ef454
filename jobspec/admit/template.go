package admit

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/jobspec/templatetext"
)

func checkTemplates(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		destinations := seen[string]{}
		for i, template := range task.Templates {
			at, destination := at.InTask(task), *template.DestPath
			if destination == "" {
				at = at.InNth("template", i)
			} else if at = at.In("template " + diag.Quote(destination)); destinations.again(destination) {
				at.Refuse("destination", "is also that of an earlier template")
			}
			checkTemplateText(at, template)
			checkTemplateFile(at, template)
			checkTemplateChange(at, template)
		}
	}
}

func checkTemplateText(at diag.Scope, t *api.Template) {
	switch {
	case *t.EmbeddedTmpl == "" && *t.SourcePath == "":
		at.Refuse("", "needs data or a source")
	case *t.EmbeddedTmpl != "" && *t.SourcePath != "":
		at.Refuse("source", "cannot be combined with data")
	}
	if err := templatetext.Check(*t.EmbeddedTmpl, *t.LeftDelim, *t.RightDelim); err != nil {
		at.Refuse("data", "is not a valid template: %.300s", err)
	}
}

func checkTemplateFile(at diag.Scope, t *api.Template) {
	at.Require("destination", *t.DestPath)
	if target := path.Join("task", *t.DestPath); target == ".." || strings.HasPrefix(target, "../") {
		at.Refuse("destination", "leads out of the allocation's directory")
	}
	if mode, err := strconv.ParseUint(*t.Perms, 8, 12); err != nil && *t.Perms != "" {
		at.Refuse("perms", "must be an octal mode such as 0644, not %s", diag.Quote(*t.Perms))
	} else if mode > 0o777 {
		at.Warn("perms", "%s has a setuid, setgid or sticky bit, which is not applied", diag.Quote(*t.Perms))
	}
	if value(t.Uid) < -1 {
		at.Warn("uid", "is negative, so the file keeps the agent's user")
	}
	if value(t.Gid) < -1 {
		at.Warn("gid", "is negative, so the file keeps the agent's group")
	}
}

func checkTemplateChange(at diag.Scope, t *api.Template) {
	at.OneOf("change_mode", *t.ChangeMode, "noop", "restart", "signal", "script")
	switch *t.ChangeMode {
	case "signal":
		if !slices.Contains(signalNames, *t.ChangeSignal) {
			at.Refuse("change_signal", "%s is not a known signal; write it like SIGHUP", diag.Quote(*t.ChangeSignal))
		}
		if *t.Envvars {
			at.Refuse("change_mode", "signal cannot be combined with env: a running task's environment cannot change")
		}
	case "script":
		if t.ChangeScript == nil {
			at.Refuse("change_script", "is required when change_mode is script")
			break
		}
		at.In("change_script").Require("command", *t.ChangeScript.Command)
		diag.AtLeast(at.In("change_script"), "timeout", *t.ChangeScript.Timeout, 0)
	}
	if *t.ChangeMode != "signal" && *t.ChangeSignal != "" {
		at.Warn("change_signal", "has no effect unless change_mode is signal")
	}
	if *t.ChangeMode != "script" && t.ChangeScript != nil {
		at.Warn("change_script", "has no effect unless change_mode is script")
	}
	diag.AtLeast(at, "splay", *t.Splay, 0)
	if t.Wait == nil {
		return
	}
	at = at.In("wait")
	least, most := value(t.Wait.Min), value(t.Wait.Max)
	diag.AtLeast(at, "min", least, 0)
	if t.Wait.Max != nil && least > most {
		at.Refuse("min", "(%v) must not be above max (%v)", least, most)
	}
}
