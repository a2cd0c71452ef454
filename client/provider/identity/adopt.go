package identity

import (
	"strings"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskfile"
)

// adopt records the tokens that upstream gave the tasks, which are then renewed when they are due.
func adopt(node *provide.Node, alloc provide.Alloc, from *handover.Alloc) error {
	if from.Ended() {
		return nil
	}
	for _, spec := range from.Assigned.TaskGroup().Tasks {
		t := &task{node: node, alloc: alloc, name: spec.Name}
		for _, identity := range visibleIdentities(spec) {
			each := &token{task: t, spec: identity}
			if held := each.inherit(from); held.Token != "" {
				if err := alloc.Save(each.recordKey(), held); err != nil {
					return err
				}
			}
		}
	}
	return provide.InheritIdentities(alloc, from.Credentials.Identities)
}

// inherit finds the newest token. Upstream's own record may be older than what the task was given.
func (t *token) inherit(from *handover.Alloc) (held signedToken) {
	var candidates []string
	for _, identity := range from.Credentials.Identities {
		if identity.Task == t.name && identity.Name == t.spec.Name {
			candidates = append(candidates, identity.Token)
		}
	}
	if len(candidates) == 0 {
		return held
	}
	if old := from.Tasks[t.name]; old.Start != nil {
		candidates = append(candidates, old.Start.Env[t.variable()])
	}
	held.Token = candidates[0]
	newest := provide.ClaimsOf(held.Token)
	for _, candidate := range append(candidates, t.readFile()) {
		if claims := provide.ClaimsOf(candidate); claims.Subject == newest.Subject && !claims.IssuedAt.Time().Before(newest.IssuedAt.Time()) && candidate != "" {
			held.Token, newest = candidate, claims
		}
	}
	if t.spec.TTL > 0 {
		held.RenewAt, held.Expires = renewalOf(newest.IssuedAt.Time(), t.spec.TTL), newest.Expiry.Time()
	}
	return held
}

// readFile returns nothing unless the token's file can be read.
func (t *token) readFile() string {
	env, err := t.alloc.Env(t.name)
	if err != nil || !t.spec.File {
		return ""
	}
	name, err := env.AllocPath(t.fileName())
	if err != nil {
		return ""
	}
	content, _ := taskfile.ReadSmall(t.alloc, name)
	return strings.TrimSpace(string(content))
}
