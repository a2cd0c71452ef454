package client

import (
	"fmt"
	"math"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/panics"
)

// inherit writes a record of each allocation that upstream's client had, in one commit. Runners do the rest, each for its own allocation.
func inherit(c *Client) error {
	from := c.config.Inherited
	if from == nil {
		return nil
	}
	c.node.Inherited = map[string]*handover.Alloc{}
	for _, alloc := range from.Allocs {
		c.node.Inherited[alloc.Assigned.ID] = alloc
	}
	if records, err := c.store.Read(store.Node); err != nil || records[store.InheritedKey] != nil {
		return err
	}
	for _, warning := range from.Warnings {
		c.logger.Warn("a part of upstream's client state is left behind", "what", warning)
	}
	// Jobs may be placed by it, so it stays even where Drover would have refused it.
	if err := c.state.editMeta(from.Meta, math.MaxInt); err != nil {
		return err
	}
	for _, provider := range c.node.Providers {
		if provider.AdoptNode == nil {
			continue
		}
		if err := panics.Catch(c.logger, provider.Title, func() error { return provider.AdoptNode(from) }); err != nil {
			return fmt.Errorf("provider %q: %w", provider.ID, err)
		}
	}
	changes, err := runner.InheritedRecords(c.node)
	if err != nil {
		return err
	}
	c.logger.Info("adopting the allocations of upstream's client", "count", len(from.Allocs))
	return c.store.Write(append(changes, store.Change{Table: store.Node, Key: store.InheritedKey, Value: []byte(from.Digest)})...)
}

func awaitAdoption(c *Client) {
	for _, r := range c.allocs.runners() {
		if runner.AwaitAdoption(c.ctx, r) != nil {
			return
		}
	}
	c.config.OnAdopted()
}
