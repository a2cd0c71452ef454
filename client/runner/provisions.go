package runner

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// provisions is what the runner and the providers set up around one allocation's tasks.
type provisions struct {
	// Both are in the order of acquiring. They do not change once the runner is made.
	list      []*provide.Provision
	resources []resource
	// asked has the answer of each provider's For. unadopted is why some of them have not been asked yet.
	asked     map[string]*provide.Provision
	unadopted error

	// mu guards the start of the loops, which are the Run functions in list.
	mu          sync.Mutex
	cancelLoops context.CancelFunc
	loops       sync.WaitGroup
}

// startLoops does nothing after the first call.
func (p *provisions) startLoops(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cancelLoops != nil {
		return
	}
	ctx, p.cancelLoops = context.WithCancel(ctx)
	for _, provision := range p.list {
		if provision.Run != nil {
			p.loops.Go(func() { provision.Run(ctx) })
		}
	}
}

func (p *provisions) stopLoops() {
	p.mu.Lock()
	cancel := p.cancelLoops
	p.mu.Unlock()
	if cancel != nil {
		cancel()
		p.loops.Wait()
	}
}

func (p *provisions) withdraw(ctx context.Context, task string) {
	for _, provision := range slices.Backward(p.list) {
		if provision.Withdraw != nil {
			provision.Withdraw(ctx, task)
		}
	}
}

// resource is something that an allocation needs before any task starts. Both
// functions may run twice, and release also after an acquire that failed or
// was cancelled by a stop.
type resource struct {
	lifecycle.Resource
	acquire, release func(context.Context) error
}

// resourceByID also returns a resource for an ID that the allocation has no use for, to name it by.
func (p *provisions) resourceByID(id string) (_ resource, found bool) {
	for _, known := range p.resources {
		if known.ID == id {
			return known, true
		}
	}
	return resource{Resource: lifecycle.Resource{ID: id, Title: id}}, false
}

func (p *provisions) perform(ctx context.Context, step lifecycle.Step) error {
	resource, found := p.resourceByID(step.Resource)
	if !found {
		return fmt.Errorf("this version of Drover does not know %s", resource.Title)
	}
	do := resource.acquire
	if step.Action == lifecycle.Release {
		p.stopLoops()
		do = resource.release
	}
	if do == nil {
		return nil
	}
	return do(ctx)
}

// releaseHeld gives back what an allocation that was cut short still holds.
func (p *provisions) releaseHeld(ctx context.Context, held []string) error {
	for _, id := range slices.Backward(held) {
		if err := p.perform(ctx, lifecycle.Step{Action: lifecycle.Release, Resource: id}); err != nil {
			resource, _ := p.resourceByID(id)
			return fmt.Errorf("releasing %s: %w", resource.Title, err)
		}
	}
	return nil
}
