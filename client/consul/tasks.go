package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// consulFunction finds the template functions that read from Consul, and errs towards yes.
var consulFunction = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(key\w*|ls|safeLs|tree|safeTree|services?|nodes?|datacenters|connect|caLeaf|caRoots|peerings|partitions|exportedServices)\b`)
})

// asksForToken reports whether the job says that the task itself talks to Consul.
func asksForToken(group *api.TaskGroup, task *api.Task) bool {
	return group.Consul != nil || task.Consul != nil ||
		slices.ContainsFunc(task.Identities, func(identity *api.WorkloadIdentity) bool { return identity.Name == taskIdentity })
}

func readsConsul(template *api.Template) bool {
	return template.SourcePath != nil && *template.SourcePath != "" ||
		template.EmbeddedTmpl != nil && consulFunction().MatchString(*template.EmbeddedTmpl)
}

func (c *Client) provisionFor(alloc provide.Alloc) *provide.Provision {
	view, held := alloc.Look(), c.loadTokens(alloc)
	if Over(view) {
		if len(held) > 0 {
			c.returnLater(&Tokens{client: c, alloc: alloc, allocID: view.Alloc.ID, held: held})
		}
		return nil
	}
	group, needed := view.Alloc.TaskGroup(), len(held) > 0
	for _, task := range group.Tasks {
		if len(task.Templates) > 0 || asksForToken(group, task) {
			needed = true
			c.grant(alloc, task.Name, held[taskKey(task.Name)])
		}
	}
	if !needed {
		return nil
	}
	if len(held) > 0 {
		c.TokensOf(alloc)
	}
	return &provide.Provision{Prepare: func(ctx context.Context, task string) error { return c.prepare(ctx, alloc, task) }}
}

// Over reports whether every task of the allocation has ended for good.
func Over(view provide.View) bool {
	for _, task := range view.Tasks {
		if task.Phase != lifecycle.Dead {
			return false
		}
	}
	return view.Ending
}

func (c *Client) prepare(ctx context.Context, alloc provide.Alloc, name string) error {
	view := alloc.Look()
	task := view.Task(name)
	// Templates that read nothing from Consul do not wait for it.
	reads := c.node.Facts().Attributes[versionFact] != "" && slices.ContainsFunc(task.Templates, readsConsul)
	if !reads && !asksForToken(view.Alloc.TaskGroup(), task) {
		return nil
	}
	token, err := c.TokensOf(alloc).forTask(ctx, name)
	if err != nil || token.Secret == "" {
		return err
	}
	c.grant(alloc, name, token)
	if err := writeToken(alloc.Dir(), name, token.Secret); err != nil {
		return fmt.Errorf("writing the Consul token: %w", err)
	}
	return nil
}

// writeToken runs while the task does not, and replaces whatever it left at that path.
func writeToken(dir allocdir.Dir, task, secret string) error {
	root, err := dir.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	path := filepath.Join(task, allocdir.Secrets, "consul_token")
	if err := root.RemoveAll(path); err != nil {
		return err
	}
	const readable = 0o644 // by the task, whoever it runs as
	out, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, readable)
	if err != nil {
		return err
	}
	_, err = out.WriteString(secret)
	return errors.Join(err, out.Chmod(readable), out.Close())
}

// grant shows a task only a token of its own. Its templates may use the agent's.
func (c *Client) grant(alloc provide.Alloc, task string, token Token) {
	endpoint := c.endpoint
	endpoint.Token = cmp.Or(token.Secret, endpoint.Token)
	grant := provide.Grant{Consul: &endpoint}
	if token.Secret != "" {
		grant.Env = map[string]string{"CONSUL_TOKEN": token.Secret, "CONSUL_HTTP_TOKEN": token.Secret}
	}
	alloc.Grant("consul", task, grant)
}
