// Package credentials knows which fields of a job hold credentials, and makes copies without them.
package credentials

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Hide returns a copy of a job with model.Redacted for each credential.
func Hide(job *api.Job) *api.Job {
	return rewrite(job, func(f field) (string, bool) { return f.hidden, f.hidden != f.value })
}

// In reports whether a job has a credential.
func In(job *api.Job) (found bool) {
	rewrite(job, func(f field) (string, bool) {
		found = found || f.hidden != f.value
		return "", false
	})
	return found
}

// Keep returns a copy of a job that has the stored job's credentials wherever the two look alike
// when hidden, and hides its others. Comparing that copy with any version of the job cannot confirm a guess.
func Keep(job, stored *api.Job) *api.Job {
	known := map[place][]field{}
	rewrite(stored, func(f field) (string, bool) {
		known[f.place] = append(known[f.place], f)
		return "", false
	})
	return rewrite(job, func(f field) (string, bool) {
		if olds := known[f.place]; len(olds) > 0 {
			known[f.place] = olds[1:]
			if old := olds[0]; old.hidden == f.hidden && old.hidden != old.value {
				return old.value, true
			}
		}
		return f.hidden, f.hidden != f.value
	})
}

// place names a field. Repeated blocks share one, and are visited in order.
type place struct{ group, task, name string }

func (p place) in(name string) place {
	p.name += "/" + name
	return p
}

// field is a text that may hold a credential.
type field struct {
	place
	value, hidden string
}

// A visitor may give a field a new value.
type visitor func(field) (value string, replace bool)

// A mask gives what is shown of the value under a key.
type mask func(key, value string) string

func hideAll(_, _ string) string { return model.Redacted }

// rewrite takes an admitted job. The copy shares with it all that holds no credential.
func rewrite(job *api.Job, visit visitor) *api.Job {
	out := *job
	out.TaskGroups = cloneEach(job.TaskGroups)
	for _, group := range out.TaskGroups {
		group.Volumes = maps.Clone(group.Volumes)
		for name, volume := range group.Volumes {
			group.Volumes[name] = visit.volume(place{group: *group.Name, name: name}, *volume)
		}
		group.Tasks = cloneEach(group.Tasks)
		for _, task := range group.Tasks {
			at := place{group: *group.Name, task: task.Name}
			task.Config = visit.config(at, task.Config)
			task.Artifacts = cloneEach(task.Artifacts)
			for _, artifact := range task.Artifacts {
				artifact.GetterSource = new(visit.text(at.in("source"), *artifact.GetterSource, HideInURL(*artifact.GetterSource)))
				artifact.GetterHeaders = visit.entries(at.in("headers"), artifact.GetterHeaders, hideAll)
				artifact.GetterOptions = visit.entries(at.in("options"), artifact.GetterOptions, hideArtifactOption)
			}
		}
	}
	return &out
}

func cloneEach[T any](items []*T) []*T {
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = new(*item)
	}
	return items
}

func (visit visitor) text(at place, value, hidden string) string {
	if replacement, replace := visit(field{at, value, hidden}); replace {
		return replacement
	}
	return value
}

func (visit visitor) entries(at place, entries map[string]string, hide mask) map[string]string {
	entries = maps.Clone(entries)
	for key, value := range entries {
		entries[key] = visit.text(at.in(key), value, hide(key, value))
	}
	return entries
}

// volume takes the mount flags as one field, so that their number is hidden too.
func (visit visitor) volume(at place, volume api.VolumeRequest) *api.VolumeRequest {
	const separator = "\x00"
	if options := volume.MountOptions; options != nil && len(options.MountFlags) > 0 {
		volume.MountOptions = new(*options)
		volume.MountOptions.MountFlags = strings.Split(visit.text(at, strings.Join(options.MountFlags, separator), model.Redacted), separator)
	}
	return &volume
}

func (visit visitor) config(at place, config map[string]any) map[string]any {
	for _, setting := range driverSettings {
		if config[setting.path[0]] != nil {
			config = visit.block(at, config, setting.path, setting.hide)
		}
	}
	return config
}

func (visit visitor) block(at place, block map[string]any, path []string, hide mask) map[string]any {
	block = maps.Clone(block)
	for key, value := range block {
		switch {
		case value == nil || value == "" || path[0] != key && path[0] != "*":
		case len(path) > 1:
			block[key] = visit.blocks(at.in(key), value, path[1:], hide)
		default:
			// A password may be given as a number.
			text := fmt.Sprint(value)
			if replacement, replace := visit(field{at.in(key), text, hide(key, text)}); replace {
				block[key] = replacement
			}
		}
	}
	return block
}

// blocks takes one block or a list of them, since jobs give both.
func (visit visitor) blocks(at place, value any, path []string, hide mask) any {
	switch value := value.(type) {
	case map[string]any:
		return visit.block(at, value, path, hide)
	case []map[string]any:
		value = slices.Clone(value)
		for i := range value {
			value[i] = visit.block(at, value[i], path, hide)
		}
		return value
	case []any:
		value = slices.Clone(value)
		for i := range value {
			value[i] = visit.blocks(at, value[i], path, hide)
		}
		return value
	}
	return value
}
