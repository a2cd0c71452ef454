package runner

import (
	"fmt"
	"maps"
	"net"
	"strconv"
	"sync"

	"github.com/drover/drover/model"
)

// claims keeps two allocations from using one port, core or disk. The servers
// see to that too, except after they have declared this node lost.
type claims struct {
	mu      sync.Mutex
	holders map[claim]*Runner
	waiting map[*Runner]bool
}

type claim struct{ kind, name string }

func claimsOf(alloc *model.Allocation) []claim {
	list := []claim{{"disk", alloc.ID}}
	for _, port := range alloc.Resources.Ports {
		if !port.Shared {
			list = append(list, claim{"port", net.JoinHostPort(port.HostIP, strconv.Itoa(port.Value))})
		}
	}
	for _, name := range taskNames(alloc) {
		for _, core := range alloc.Resources.Tasks[name].Cores {
			list = append(list, claim{"core", strconv.Itoa(int(core))})
		}
	}
	return list
}

// take gives the runner all that it claims, or else says what it must wait for.
func (c *claims) take(r *Runner, alloc *model.Allocation) (blocker string) {
	wanted := claimsOf(alloc)
	c.mu.Lock()
	defer c.mu.Unlock()
	// The servers do not wait for a predecessor that they gave up as lost.
	if c.holders[claim{"disk", alloc.Previous}] != nil {
		blocker = fmt.Sprintf("allocation %s to be released", model.ShortID(alloc.Previous))
	}
	for _, one := range wanted {
		if holder := c.holders[one]; holder != nil && holder != r && blocker == "" {
			blocker = fmt.Sprintf("allocation %s to release %s %s", model.ShortID(holder.id), one.kind, one.name)
		}
	}
	if blocker == "" {
		c.hold(r, wanted)
	} else {
		c.waiting[r] = true
	}
	return blocker
}

// hold needs the lock, or that no runner runs yet.
func (c *claims) hold(r *Runner, list []claim) {
	if c.holders == nil {
		c.holders, c.waiting = map[claim]*Runner{}, map[*Runner]bool{}
	}
	for _, one := range list {
		c.holders[one] = r
	}
}

// give frees the runner's claims, and lets those who wait try again.
func (c *claims) give(r *Runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.holders, func(_ claim, holder *Runner) bool { return holder == r })
	for waiter := range c.waiting {
		waiter.nudge()
	}
	clear(c.waiting)
}
