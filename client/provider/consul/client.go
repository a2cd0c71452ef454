package consul

import (
	"context"
	"fmt"
	"sync"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
)

// ID is the provider's ID.
const ID = "consul"

// Options are the settings that only a client has.
type Options struct {
	Fingerprint                       bool
	ServiceAuthMethod, TaskAuthMethod string
}

// Client is Consul as the allocations of one node use it.
type Client struct {
	*Agent
	// Services registers for allocations.
	Services *Registrar

	node    *provide.Node
	options Options
	// attributes is used only by the fingerprint loop.
	attributes map[string]string

	mu     sync.Mutex
	tokens map[string]*Tokens // by allocation
	// pendingLogouts holds the tokens of ended allocations that could not be logged out yet.
	pendingLogouts []*Tokens
	logoutSoon     notify.Chan
}

// NewClient makes no request to Consul.
func NewClient(agent *Agent, node *provide.Node, options Options) (*Client, error) {
	c := &Client{
		Agent: agent, Services: NewRegistrar(agent, IDPrefix("task", node.ID)), node: node, options: options,
		tokens: map[string]*Tokens{}, logoutSoon: notify.New(),
	}
	if options.Fingerprint {
		if err := c.restoreAttributes(); err != nil {
			return nil, fmt.Errorf("reading Consul's saved attributes: %w", err)
		}
	}
	return c, nil
}

// Provider gives tasks their Consul address and token, and runs the node's registrations.
func (c *Client) Provider() *provide.Provider {
	return &provide.Provider{ID: ID, Title: "Consul", For: c.provisionFor, AdoptNode: c.adoptNode, Adopt: adopt, Run: c.run}
}

func (c *Client) run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	if c.options.Fingerprint {
		loops.Go(func() { c.keepRunning(ctx, c.fingerprint) })
	}
	loops.Go(func() { c.keepRunning(ctx, c.retryLogouts) })
	c.keepRunning(ctx, c.Services.Run)
}

// keepRunning starts a loop again after a panic, since all allocations depend on it.
func (c *Client) keepRunning(ctx context.Context, loop func(context.Context)) {
	for failures := 0; ; failures++ {
		err := panics.Catch(c.logger, "the Consul client", func() error { loop(ctx); return nil })
		if err == nil || !retry.Sleep(ctx, idleBackoff.Delay(failures)) {
			return
		}
	}
}
