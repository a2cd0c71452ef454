package admit

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`identity`", fields: "Task.Identity Identities WorkloadIdentity.Name Audience TTL ChangeMode ChangeSignal ServiceName Env File Filepath"},
	{verdict: refused, name: "`identity.extra_claims`", fields: "WorkloadIdentity.ExtraClaims", note: "extra claims come only from the servers' `vault` block"},
})

var _ = checksGroups(func(p place, _ *api.Job, group *api.TaskGroup) {
	for _, task := range group.Tasks {
		checkIdentities(p.inTask(task), task)
	}
})

var identityName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

const (
	maxIdentityName = 128
	// minIdentityTTL keeps renewals, each a signature by the leader, to about two a second.
	minIdentityTTL = time.Second
)

func checkIdentities(p place, task *api.Task) {
	names, files := seen[string]{}, seen[string]{}
	for _, identity := range slices.Concat([]*api.WorkloadIdentity{task.Identity}, task.Identities) {
		if identity == nil {
			continue
		}
		p := p.in("identity " + quote(identity.Name))
		switch {
		case len(identity.Name) > maxIdentityName || !identityName.MatchString(identity.Name):
			p.refuse("name", "must have 1 to %d letters, digits, dashes and underscores", maxIdentityName)
		case names.again(identity.Name):
			p.refuse("", "is defined twice")
		}
		if identity.Filepath != "" && files.again(path.Clean(identity.Filepath)) {
			p.refuse("filepath", "%s is also that of another identity", quote(identity.Filepath))
		}
		checkIdentity(p, identity)
		if isCustomName(identity.Name) {
			warnOfIdentity(p, identity)
		} else if identity.TTL != 0 {
			p.refuse("ttl", "is not supported for the default identity; give the identity a name")
		}
	}
}

func checkIdentity(p place, identity *api.WorkloadIdentity) {
	if slices.Contains(identity.Audience, "") {
		p.refuse("aud", "must not hold an empty string")
	}
	if identity.TTL != 0 {
		atLeast(p, "ttl", identity.TTL, minIdentityTTL)
	}
	p.oneOf("change_mode", cmp.Or(identity.ChangeMode, "noop"), "noop", "restart", "signal")
	switch {
	case identity.ChangeMode != "signal" && identity.ChangeSignal != "":
		p.refuse("change_signal", `needs change_mode = "signal"`)
	case identity.ChangeMode != "signal":
	case identity.ChangeSignal == "":
		p.refuse("change_signal", `is required with change_mode = "signal"`)
	case !slices.Contains(signalNames, strings.ToUpper(identity.ChangeSignal)):
		p.refuse("change_signal", "%s is not a known signal; write it like SIGHUP", quote(identity.ChangeSignal))
	}
	if identity.TTL == 0 && (identity.ChangeMode == "restart" || identity.ChangeMode == "signal") {
		p.warn("change_mode", "has no effect: a token with no ttl is never renewed")
	}
	if identity.Filepath != "" && !identity.File {
		p.refuse("filepath", "needs file = true")
	}
	if identity.ServiceName != "" {
		p.warn("service_name", "is not honoured: only the identity of a service has one")
	}
}

func warnOfIdentity(p place, identity *api.WorkloadIdentity) {
	switch len(identity.Audience) {
	case 0:
		p.warn("aud", "is not set, so whoever gets the token can use it anywhere")
	case 1:
	default:
		p.warn("aud", "has several entries, so each of them can use the token at the others")
	}
	if identity.TTL == 0 {
		p.warn("ttl", "is not set, so the token never expires")
	} else if identity.Env && identity.ChangeMode != "restart" {
		p.warn("env", `keeps the first token after it has expired, unless change_mode = "restart"`)
	}
}
