package view

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var (
	// plainOptions are the options of an artifact that are no credential. Any other goes to its server in the query.
	plainOptions = []string{"archive", "checksum", "depth", "filename", "ref", "rev"}

	userInURL      = regexp.MustCompile(`://[^/?]*@`)
	parameterInURL = regexp.MustCompile(`[?&][^?&=]*=[^&]*`)
)

// NewJobWithoutCredentials shows a job that is embedded in an event or an
// allocation. A job's own routes keep the credentials, since those answers are submitted again.
func NewJobWithoutCredentials(v *state.View, job *model.Job) *api.Job {
	// The structs are copies, but other maps, slices and strings are shared with the store.
	shown := NewJobVersion(v, job)
	for _, group := range shown.TaskGroups {
		for _, volume := range group.Volumes {
			if options := volume.MountOptions; options != nil && len(options.MountFlags) > 0 {
				options.MountFlags = []string{model.Redacted}
			}
		}
		for _, task := range group.Tasks {
			if auth := task.Config["auth"]; auth != nil {
				task.Config = maps.Clone(task.Config)
				task.Config["auth"] = withoutPassword(auth)
			}
			for _, artifact := range task.Artifacts {
				hideCredentials(artifact)
			}
		}
	}
	return shown
}

// withoutPassword takes a block of a driver's configuration, in any form that a job may give it.
func withoutPassword(block any) any {
	switch block := block.(type) {
	case []any:
		return Each(block, withoutPassword)
	case []map[string]any:
		return Each(block, func(each map[string]any) any { return withoutPassword(each) })
	case map[string]any:
		if block["password"] != nil {
			block = maps.Clone(block)
			block["password"] = model.Redacted
		}
		return block
	}
	return block
}

func hideCredentials(artifact *api.TaskArtifact) {
	artifact.GetterSource = new(urlWithoutCredentials(*artifact.GetterSource))
	artifact.GetterHeaders, artifact.GetterOptions = maps.Clone(artifact.GetterHeaders), maps.Clone(artifact.GetterOptions)
	for name := range artifact.GetterHeaders {
		artifact.GetterHeaders[name] = model.Redacted
	}
	for name, value := range artifact.GetterOptions {
		artifact.GetterOptions[name] = model.Redacted
		if slices.Contains(plainOptions, name) {
			// A checksum may be a URL.
			artifact.GetterOptions[name] = urlWithoutCredentials(value)
		}
	}
}

// urlWithoutCredentials does not parse the text, which may hold ${...} and a prefix such as "git::".
func urlWithoutCredentials(text string) string {
	text = userInURL.ReplaceAllLiteralString(text, "://"+model.Redacted+"@")
	return parameterInURL.ReplaceAllStringFunc(text, func(parameter string) string {
		name, value, _ := strings.Cut(parameter, "=")
		if slices.Contains(plainOptions, name[1:]) && !strings.Contains(value, "?") {
			return parameter
		}
		return name + "=" + model.Redacted
	})
}
