package client

import (
	"context"
	"encoding/json"
	"time"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func makeProviders(c *Client) (err error) {
	if c.config.Providers == nil {
		return nil
	}
	c.node.Providers, err = c.config.Providers(&provide.Node{
		RollingBack: func() bool { return c.state.record().RollingBack },

		ID: c.NodeID(), Region: c.config.Region, StateDir: c.config.StateDir, AllocDir: c.config.AllocDir,
		Store: c.store, Drivers: c.node.Drivers, Facts: c.state.facts.Load, SetFacts: c.setFacts,
		Servers: c.invokeServers, API: c.config.API, Logger: c.logger,
	})
	return err
}

// runProvider starts a provider's loop again after a panic.
func runProvider(c *Client, provider *provide.Provider) {
	backoff := retry.Backoff{First: time.Second, Max: time.Minute}
	for panics.Catch(c.logger, provider.Title, func() error { provider.Run(c.ctx); return nil }) != nil {
		if !backoff.Wait(c.ctx) {
			return
		}
	}
}

func (c *Client) setFacts(name string, edit func(*model.NodeFacts)) {
	if c.state.setEdit(name, edit) {
		c.lease.registerSoon()
	}
}

func (c *Client) invokeServers(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	call.NodeCredentials = c.credentials
	return c.config.Servers.Invoke(ctx, call)
}

// Invoke answers a call from the leader.
func (c *Client) Invoke(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
	if call.NodeID != "" && call.NodeID != c.NodeID() {
		return nil, model.Unavailable.Errorf("No path to node %s: the call reached another node", model.ShortID(call.NodeID))
	}
	for _, provider := range c.node.Providers {
		if serve := provider.Methods[call.Method]; serve != nil {
			var answer json.RawMessage
			err := panics.Catch(c.logger, provider.Title, func() (err error) {
				answer, err = serve(ctx, call)
				return err
			})
			return answer, err
		}
	}
	return nil, rpc.UnknownMethod(call)
}
