package admit

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/templatetext"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`template`", fields: `Task.Templates Template.SourcePath DestPath EmbeddedTmpl ChangeMode ChangeScript.*
		ChangeSignal Once Splay Perms Uid Gid LeftDelim RightDelim Envvars Wait.* ErrMissingKey`},
	{verdict: ignored, name: "`template.vault_grace`", fields: "Template.VaultGrace", note: "a secret's lease decides when it is renewed"},
})

var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		destinations := seen[string]{}
		for i, template := range task.Templates {
			p, destination := p.inTask(task), *template.DestPath
			if destination == "" {
				p = p.inNth("template", i)
			} else if p = p.in("template " + quote(destination)); destinations.again(destination) {
				p.refuse("destination", "is also that of an earlier template")
			}
			checkTemplateText(p, template)
			checkTemplateFile(p, template)
			checkTemplateChange(p, template)
		}
	}
})

func checkTemplateText(p place, t *api.Template) {
	switch {
	case *t.EmbeddedTmpl == "" && *t.SourcePath == "":
		p.refuse("", "needs data or a source")
	case *t.EmbeddedTmpl != "" && *t.SourcePath != "":
		p.refuse("source", "cannot be combined with data")
	}
	if err := templatetext.Check(*t.EmbeddedTmpl, *t.LeftDelim, *t.RightDelim); err != nil {
		p.refuse("data", "is not a valid template: %.300s", err)
	}
}

func checkTemplateFile(p place, t *api.Template) {
	p.require("destination", *t.DestPath)
	if target := path.Join("task", *t.DestPath); target == ".." || strings.HasPrefix(target, "../") {
		p.refuse("destination", "leads out of the allocation's directory")
	}
	if mode, err := strconv.ParseUint(*t.Perms, 8, 12); err != nil && *t.Perms != "" {
		p.refuse("perms", "must be an octal mode such as 0644, not %s", quote(*t.Perms))
	} else if mode > 0o777 {
		p.warn("perms", "%s has a setuid, setgid or sticky bit, which is not applied", quote(*t.Perms))
	}
	if value(t.Uid) < -1 {
		p.warn("uid", "is negative, so the file keeps the agent's user")
	}
	if value(t.Gid) < -1 {
		p.warn("gid", "is negative, so the file keeps the agent's group")
	}
}

func checkTemplateChange(p place, t *api.Template) {
	p.oneOf("change_mode", *t.ChangeMode, "noop", "restart", "signal", "script")
	switch *t.ChangeMode {
	case "signal":
		if !slices.Contains(signalNames, *t.ChangeSignal) {
			p.refuse("change_signal", "%s is not a known signal; write it like SIGHUP", quote(*t.ChangeSignal))
		}
		if *t.Envvars {
			p.refuse("change_mode", "signal cannot be combined with env: a running task's environment cannot change")
		}
	case "script":
		if t.ChangeScript == nil {
			p.refuse("change_script", "is required when change_mode is script")
			break
		}
		p.in("change_script").require("command", *t.ChangeScript.Command)
		atLeast(p.in("change_script"), "timeout", *t.ChangeScript.Timeout, 0)
	}
	if *t.ChangeMode != "signal" && *t.ChangeSignal != "" {
		p.warn("change_signal", "has no effect unless change_mode is signal")
	}
	if *t.ChangeMode != "script" && t.ChangeScript != nil {
		p.warn("change_script", "has no effect unless change_mode is script")
	}
	atLeast(p, "splay", *t.Splay, 0)
	if t.Wait == nil {
		return
	}
	p = p.in("wait")
	least, most := value(t.Wait.Min), value(t.Wait.Max)
	atLeast(p, "min", least, 0)
	if t.Wait.Max != nil && least > most {
		p.refuse("min", "(%v) must not be above max (%v)", least, most)
	}
}
