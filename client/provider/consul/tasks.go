package consul

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskfile"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/jobspec/templatetext"
)

// asksForToken reports whether the job says that the task itself talks to Consul.
func asksForToken(group *api.TaskGroup, task *api.Task) bool {
	return group.Consul != nil || task.Consul != nil ||
		slices.ContainsFunc(task.Identities, func(identity *api.WorkloadIdentity) bool { return identity.Name == taskIdentity })
}

// readsConsul assumes that a template does if its text is not in the job.
func readsConsul(template *api.Template) bool {
	return *template.SourcePath != "" ||
		slices.ContainsFunc(templatetext.Calls(*template.EmbeddedTmpl, *template.LeftDelim, *template.RightDelim), func(call templatetext.Call) bool {
			return slices.Contains(templatetext.ConsulFunctions, call.Func)
		})
}

func (c *Client) provisionFor(alloc provide.Alloc) *provide.Provision {
	view, held := alloc.Look(), c.loadTokens(alloc)
	if AllTasksEnded(view) {
		if len(held) > 0 {
			c.logoutLater(&Tokens{client: c, alloc: alloc, allocID: view.Alloc.ID, held: held})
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
	return &provide.Provision{
		Prepare: func(ctx context.Context, task string) error { return c.prepare(ctx, alloc, task) },
		Run: func(ctx context.Context) {
			var renewing sync.WaitGroup
			for _, task := range group.Tasks {
				renewing.Go(c.node.GuardTask(alloc, task.Name, "the Consul token", func() { c.keepToken(ctx, alloc, task.Name) }))
			}
			renewing.Wait()
		},
	}
}

// AllTasksEnded reports whether every task of the allocation has ended for good.
func AllTasksEnded(view provide.View) bool {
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
	// Templates do not wait for a Consul that they do not read, or that the node may
	// not have. But the agent's token must never stand in for a login that is possible.
	reads := (c.node.Facts().Attributes[versionFact] != "" || c.endpoint.Token != "") && slices.ContainsFunc(task.Templates, readsConsul)
	if !reads && !asksForToken(view.Alloc.TaskGroup(), task) {
		return nil
	}
	token, err := c.TokensOf(alloc).forTask(ctx, name)
	if err != nil || token.Secret == "" {
		return err
	}
	return c.installToken(alloc, name, token)
}

func (c *Client) installToken(alloc provide.Alloc, task string, token Token) error {
	c.grant(alloc, task, token)
	if err := taskfile.ReplaceSecret(alloc, task, "consul_token", token.Secret); err != nil {
		return fmt.Errorf("writing the Consul token: %w", err)
	}
	tokens := c.TokensOf(alloc)
	tokens.mu.Lock()
	defer tokens.mu.Unlock()
	tokens.installed[task] = token.Secret
	return nil
}

func (t *Tokens) isInstalled(task string, token Token) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.installed[task] == token.Secret
}

// keepToken logs a running task in again before its token expires, or once that is deleted.
func (c *Client) keepToken(ctx context.Context, alloc provide.Alloc, task string) {
	for ctx.Err() == nil {
		view := alloc.Look()
		var token Token
		if view.Tasks[task].Phase == lifecycle.Running {
			token = c.loadTokens(alloc)[taskKey(task)]
		}
		if token.Secret == "" {
			select {
			case <-ctx.Done():
			case <-view.Changed:
			}
		} else if retry.Sleep(ctx, token.untilCheck()) {
			c.refreshToken(ctx, alloc, task)
		}
	}
}

// refreshToken retries for as long as the task runs. A failure leaves it running.
func (c *Client) refreshToken(ctx context.Context, alloc provide.Alloc, task string) {
	for failures := 0; alloc.Look().Tasks[task].Phase == lifecycle.Running; failures++ {
		tokens := c.TokensOf(alloc)
		token, err := tokens.loginTask(ctx, task)
		if err == nil && token.Secret != "" && !tokens.isInstalled(task, token) {
			err = c.installToken(alloc, task, token)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if failures == 0 {
			alloc.Note(task, "Consul", "Cannot replace the Consul token, and will keep trying: "+err.Error())
		}
		if !retry.Sleep(ctx, idleBackoff.Delay(failures)) {
			return
		}
	}
}

// grant shows a task only a token of its own. Its templates may use the agent's.
func (c *Client) grant(alloc provide.Alloc, task string, token Token) {
	endpoint := c.endpoint
	endpoint.Token = cmp.Or(token.Secret, endpoint.Token)
	grant := provide.Grant{Consul: &endpoint}
	if token.Secret != "" {
		grant.Env = map[string]string{"CONSUL_TOKEN": token.Secret, "CONSUL_HTTP_TOKEN": token.Secret}
	}
	alloc.Grant(ID, task, grant)
}
