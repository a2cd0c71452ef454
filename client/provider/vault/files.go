package vault

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskfile"
)

const (
	tokenFile = "vault_token"
	// leaseFile is in memory like the secrets, so a token is on no disk and a reboot means a new login.
	leaseFile     = "private/vault_lease"
	maxLeaseBytes = 64 << 10
)

// install writes a lease to disk for the next run of the agent, and gives its
// token to the task and its templates. It needs the lock.
func (t *token) install(next lease) error {
	encoded, err := json.Marshal(next)
	if err == nil {
		err = t.alloc.Dir().Replace(t.task, leaseFile, encoded, 0o600)
	}
	if err == nil && !*t.spec.DisableFile {
		err = taskfile.ReplaceSecret(t.alloc, t.task, tokenFile, next.Token)
	}
	if err != nil {
		return fmt.Errorf("writing the Vault token: %w", err)
	}
	t.grant(next)
	return nil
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
	root, err := os.OpenRoot(t.alloc.Dir().Path(t.task))
	if err != nil {
		return held, err
	}
	defer root.Close()
	file, err := root.OpenFile(leaseFile, allocdir.ReadFlags, 0)
	if err != nil {
		return held, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return held, cmp.Or(err, fs.ErrInvalid)
	}
	err = json.NewDecoder(io.LimitReader(file, maxLeaseBytes)).Decode(&held)
	return held, err
}
