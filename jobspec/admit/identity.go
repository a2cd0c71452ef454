package admit

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

func checkGroupIdentities(at diag.Scope, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		checkIdentities(at.InTask(task), task)
	}
}

var identityName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

const (
	maxIdentityName = 128
	// minIdentityTTL limits renewals to about two a second, since the leader signs each.
	minIdentityTTL = time.Second
)

func checkIdentities(at diag.Scope, task *api.Task) {
	names, files := seen[string]{}, seen[string]{}
	for _, identity := range slices.Concat([]*api.WorkloadIdentity{task.Identity}, task.Identities) {
		if identity == nil {
			continue
		}
		at := at.In("identity " + diag.Quote(identity.Name))
		switch {
		case len(identity.Name) > maxIdentityName || !identityName.MatchString(identity.Name):
			at.Refuse("name", "must have 1 to %d letters, digits, dashes and underscores", maxIdentityName)
		case names.again(identity.Name):
			at.Refuse("", "is defined twice")
		}
		if identity.Filepath != "" && files.again(path.Clean(identity.Filepath)) {
			at.Refuse("filepath", "%s is also that of another identity", diag.Quote(identity.Filepath))
		}
		checkIdentity(at, identity)
		if isCustomName(identity.Name) {
			warnAboutIdentity(at, identity)
		} else if identity.TTL != 0 {
			at.Refuse("ttl", "is not supported for the default identity; give the identity a name")
		}
	}
}

func checkIdentity(at diag.Scope, identity *api.WorkloadIdentity) {
	if slices.Contains(identity.Audience, "") {
		at.Refuse("aud", "must not hold an empty string")
	}
	if identity.TTL != 0 {
		diag.AtLeast(at, "ttl", identity.TTL, minIdentityTTL)
	}
	at.OneOf("change_mode", cmp.Or(identity.ChangeMode, "noop"), "noop", "restart", "signal")
	switch {
	case identity.ChangeMode != "signal" && identity.ChangeSignal != "":
		at.Refuse("change_signal", `needs change_mode = "signal"`)
	case identity.ChangeMode != "signal":
	case identity.ChangeSignal == "":
		at.Refuse("change_signal", `is required with change_mode = "signal"`)
	case !slices.Contains(signalNames, strings.ToUpper(identity.ChangeSignal)):
		at.Refuse("change_signal", "%s is not a known signal; write it like SIGHUP", diag.Quote(identity.ChangeSignal))
	}
	if identity.TTL == 0 && (identity.ChangeMode == "restart" || identity.ChangeMode == "signal") {
		at.Warn("change_mode", "has no effect: a token with no ttl is never renewed")
	}
	if identity.Filepath != "" && !identity.File {
		at.Refuse("filepath", "needs file = true")
	}
	if identity.ServiceName != "" {
		at.Warn("service_name", "is not honoured: only the identity of a service has one")
	}
}

func warnAboutIdentity(at diag.Scope, identity *api.WorkloadIdentity) {
	switch len(identity.Audience) {
	case 0:
		at.Warn("aud", "is not set, so whoever gets the token can use it anywhere")
	case 1:
	default:
		at.Warn("aud", "has several entries, so each of them can use the token at the others")
	}
	if identity.TTL == 0 {
		at.Warn("ttl", "is not set, so the token never expires")
	} else if identity.Env && identity.ChangeMode != "restart" {
		at.Warn("env", `keeps the first token after it has expired, unless change_mode = "restart"`)
	}
}
