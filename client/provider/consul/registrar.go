package consul

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/internal/notify"
)

// watchPause is how often the results of checks are read.
const watchPause = 500 * time.Millisecond

// Service is something to keep registered.
type Service struct {
	Registration *consulapi.AgentServiceRegistration
	// Token is empty for the agent's own.
	Token string
	// Watch, if set, is called after every sync with Consul. It must not block.
	Watch func(Status)
}

// Status is what Consul says of a service.
type Status struct {
	// Err says why the service is not known to be registered.
	Err error
	// TokenUnknown says that Consul refused the registration because it does not know the service's token.
	TokenUnknown bool
	// Checks holds all of the Consul agent's checks, by ID.
	Checks map[string]*consulapi.AgentCheck
}

// Registrar keeps a Consul agent's services equal to the wanted ones. It owns
// those whose ID has its prefix or a preserved one, and touches no others.
type Registrar struct {
	agent  *Agent
	prefix string
	wake   notify.Chan
	// reached says that Consul has answered. It belongs to the goroutine that syncs.
	reached bool

	mu       sync.Mutex
	wanted   map[string]*wanted
	removals map[string]*removal
	// preserved holds the ID prefixes of restored allocations that have not yet said which services they want.
	preserved map[string]bool
	// inherited holds the ID prefixes of adopted allocations, which it owns too.
	inherited []string
	// awaited marks IDs whose owners want them, and have yet to get a token.
	awaited map[string]bool
	// needsPrune says that Consul may hold stale services. Each of pruneWaiters
	// is closed after the next attempt to remove them.
	needsPrune   bool
	pruneWaiters []chan struct{}
}

type wanted struct {
	Service
	// sent belongs to the goroutine that syncs.
	sent bool
}

type removal struct {
	token string
	// tried is closed after the first attempt.
	tried chan struct{}
	// before is an earlier removal of the same ID, which this one replaces.
	before *removal
	closed bool
}

// done is for the goroutine that syncs.
func (l *removal) done() {
	for ; l != nil && !l.closed; l = l.before {
		l.closed = true
		close(l.tried)
	}
}

// NewRegistrar returns one that does nothing until it runs and is given work.
func NewRegistrar(agent *Agent, prefix string) *Registrar {
	return &Registrar{
		agent: agent, prefix: prefix, wake: notify.New(),
		wanted: map[string]*wanted{}, removals: map[string]*removal{}, preserved: map[string]bool{}, awaited: map[string]bool{},
	}
}

// Prefix is how the ID of each of its services must start.
func (r *Registrar) Prefix() string { return r.prefix }

func (r *Registrar) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.wake.Notify()
}

// Put adds or replaces a service, unless ctx has ended: so a Remove after a cancel has the last word.
func (r *Registrar) Put(ctx context.Context, service Service) {
	r.change(func() {
		if ctx.Err() == nil {
			r.wanted[service.Registration.ID] = &wanted{Service: service}
			delete(r.awaited, service.Registration.ID)
		}
	})
}

// Remove deregisters a service. The channel is closed after the first attempt; more follow until one works.
func (r *Registrar) Remove(id string) (tried <-chan struct{}) {
	r.change(func() {
		if service := r.wanted[id]; service != nil || r.removals[id] == nil {
			r.removals[id] = &removal{tried: make(chan struct{}), before: r.removals[id]}
			if service != nil {
				r.removals[id].token = service.Token
			}
		}
		delete(r.wanted, id)
		delete(r.awaited, id)
		tried = r.removals[id].tried
	})
	return tried
}

// Preserve keeps what an earlier run registered under a prefix. After release it keeps only the given IDs, until
// each is put or removed; the channel is closed after the first attempt to remove the others.
func (r *Registrar) Preserve(prefix string) (release func(kept []string) <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.preserved[prefix] = true
	if !strings.HasPrefix(prefix, r.prefix) {
		r.inherited = append(r.inherited, prefix)
	}
	return func(kept []string) <-chan struct{} {
		tried := make(chan struct{})
		r.change(func() {
			delete(r.preserved, prefix)
			for _, id := range kept {
				if r.wanted[id] == nil {
					r.awaited[id] = true
				}
			}
			r.needsPrune, r.pruneWaiters = true, append(r.pruneWaiters, tried)
		})
		return tried
	}
}

// Prune removes the stale services of an earlier run.
func (r *Registrar) Prune() { r.change(func() { r.needsPrune = true }) }

// InUse reports whether any service is wanted.
func (r *Registrar) InUse() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.wanted)+len(r.preserved)+len(r.awaited) > 0
}

// Run returns when ctx ends, and leaves the services registered.
func (r *Registrar) Run(ctx context.Context) {
	var doublings int
	var failing bool
	for {
		work := r.takeWork()
		var later <-chan time.Time
		if !work.empty() {
			err := r.sync(ctx, work)
			switch {
			case ctx.Err() != nil:
				return
			case err != nil && !failing && (r.reached || work.watched()):
				r.agent.logger.Warn("cannot bring Consul's services up to date; retrying", "error", err)
				failing = true
			case err == nil && failing:
				r.agent.logger.Info("Consul's services are up to date again")
				failing = false
			}
			if err == nil {
				doublings, later = 0, time.After(work.pause(watchPause))
			} else {
				later = time.After(nextDelay(&doublings, work.pause(busyPause)))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-later:
		}
	}
}

// Leave makes one attempt to deregister everything. Run must have returned.
func (r *Registrar) Leave(ctx context.Context) error {
	if !r.reached {
		return nil
	}
	for id := range r.takeWork().wanted {
		r.Remove(id)
	}
	return r.sync(ctx, r.takeWork())
}

// work is what one sync has to do.
type work struct {
	wanted       map[string]*wanted
	removals     map[string]*removal
	preserved    []string
	inherited    []string
	awaited      map[string]bool
	needsPrune   bool
	pruneWaiters []chan struct{}
}

func (r *Registrar) takeWork() work {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := work{maps.Clone(r.wanted), maps.Clone(r.removals), slices.Collect(maps.Keys(r.preserved)), r.inherited, maps.Clone(r.awaited), r.needsPrune, r.pruneWaiters}
	r.needsPrune, r.pruneWaiters = false, nil
	return taken
}

func (w work) empty() bool { return len(w.wanted)+len(w.removals) == 0 && !w.needsPrune }

func (w work) watched() bool {
	for _, service := range w.wanted {
		if service.Watch != nil {
			return true
		}
	}
	return false
}

func (w work) pause(ifWatched time.Duration) time.Duration {
	if w.watched() || len(w.removals) > 0 {
		return ifWatched
	}
	return idlePause
}

func (r *Registrar) isStale(w work, id string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(id, prefix) }
	owned := starts(r.prefix) || slices.ContainsFunc(w.inherited, starts)
	return owned && !slices.ContainsFunc(w.preserved, starts) && !w.awaited[id] && w.wanted[id] == nil && w.removals[id] == nil
}

func unreachable(err error) bool { return errors.Is(err, errUnreachable) }
