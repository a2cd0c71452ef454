package runner

import (
	"fmt"
	"maps"
	"sync"

	"github.com/drover/drover/model"
)

// claims keeps two allocations from using one port, core or disk. The servers
// see to that too, except after they have declared this node lost.
type claims struct {
	mu      sync.Mutex
	holders map[model.Token]*Runner
	waiting map[*Runner]bool
}

func diskOf(allocID string) model.Token { return model.Token{Kind: model.TokenDisk, Name: allocID} }

// claimsOf returns the tokens that the allocation must have to itself.
func claimsOf(alloc *model.Allocation) []model.Token {
	list := []model.Token{diskOf(alloc.ID)}
	for token, shared := range alloc.Resources.Tokens() {
		if !shared {
			list = append(list, token)
		}
	}
	return list
}

// releaseOf completes "Waiting for ...".
func releaseOf(allocID string) string {
	return fmt.Sprintf("allocation %s to be released", model.ShortID(allocID))
}

// take gives the runner all that it claims, or else says what it must wait for.
func (c *claims) take(r *Runner, alloc *model.Allocation) (blocker string) {
	wanted := claimsOf(alloc)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The servers do not wait for a predecessor that they gave up as lost.
	if c.holders[diskOf(alloc.Previous)] != nil {
		blocker = releaseOf(alloc.Previous)
	}
	for _, token := range wanted {
		if holder := c.holders[token]; holder != nil && holder != r && blocker == "" {
			blocker = fmt.Sprintf("allocation %s to release %s", model.ShortID(holder.id), token)
		}
	}
	if blocker == "" {
		c.hold(r, wanted)
	} else {
		c.waiting[r] = true
	}
	return blocker
}

func (c *claims) holderOf(token model.Token) *Runner {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holders[token]
}

// resume gives the runner the claims of an allocation that has them already.
func (c *claims) resume(r *Runner, alloc *model.Allocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(r, claimsOf(alloc))
}

// hold needs the lock.
func (c *claims) hold(r *Runner, list []model.Token) {
	if c.holders == nil {
		c.holders, c.waiting = map[model.Token]*Runner{}, map[*Runner]bool{}
	}
	for _, token := range list {
		c.holders[token] = r
	}
}

// give frees the runner's claims, and lets those who wait try again.
func (c *claims) give(r *Runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.holders, func(_ model.Token, holder *Runner) bool { return holder == r })
	for waiter := range c.waiting {
		waiter.wake.Notify()
	}
	clear(c.waiting)
}
