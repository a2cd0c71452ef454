package vault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskfile"
)

const (
	tokenFile = "vault_token"
	// leaseFile is in memory like the secrets, so a token is on no disk and a reboot means a new login.
	leaseFile = "private/vault_lease"
)

// install writes a lease to disk for the next run of the agent, and gives its
// token to the task and its templates. It needs the lock.
func (t *token) install(next lease) error {
	err := t.save(next)
	if err == nil && !*t.spec.DisableFile {
		err = taskfile.ReplaceSecret(t.alloc, t.task, tokenFile, next.Token)
	}
	if err != nil {
		return fmt.Errorf("writing the Vault token: %w", err)
	}
	t.grant(next)
	return nil
}

func (t *token) save(held lease) error {
	encoded, err := json.Marshal(held)
	if err != nil {
		return err
	}
	return t.alloc.Dir().Replace(t.task, leaseFile, encoded, 0o600)
}

// grant needs the lock.
func (t *token) grant(next lease) {
	if t.held.Token == "" {
		close(t.first)
	}
	t.held = next
	endpoint := t.Endpoint
	endpoint.Token, endpoint.Namespace = next.Token, cmp.Or(*t.spec.Namespace, endpoint.Namespace)
	grant := provide.Grant{Vault: &endpoint, Env: map[string]string{}}
	if *t.spec.Env {
		if grant.Env["VAULT_TOKEN"] = next.Token; endpoint.Namespace != "" {
			grant.Env["VAULT_NAMESPACE"] = endpoint.Namespace
		}
	}
	t.alloc.Grant(ID, t.task, grant)
}

// restore loads the token of an earlier run of the agent. If that is lost while the
// task runs, an expired placeholder makes renewLoop log in again.
func (t *token) restore() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if held, err := t.read(); err == nil && held.Token != "" {
		t.grant(held)
	} else if t.alloc.Look().Tasks[t.task].Up() {
		t.held = lease{Token: "lost", TTL: 1}
		close(t.first)
	}
}

func (t *token) read() (held lease, err error) {
	content, err := t.readFile(leaseFile)
	if err == nil {
		err = json.Unmarshal(content, &held)
	}
	return held, err
}

func (t *token) readFile(name string) ([]byte, error) {
	return taskfile.ReadSmall(t.alloc, path.Join(t.task, name))
}
