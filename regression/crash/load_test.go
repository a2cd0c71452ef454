package crash

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

// requestTimeout is when a user gives up, and no longer knows what became of a write.
const requestTimeout = 3 * time.Second

var contains = strings.Contains

// An action is one request of a user to one agent. It may fail.
type action func(context.Context, *harness.Agent)

// load is the users of a cluster. They stop when the test ends.
type load struct {
	ctx    context.Context
	users  sync.WaitGroup
	acting sync.RWMutex
}

func newLoad(t *testing.T) *load {
	l := &load{ctx: t.Context()}
	t.Cleanup(l.users.Wait)
	return l
}

func (l *load) repeat(meanPause time.Duration, agent *harness.Agent, act action) {
	l.users.Go(func() {
		for {
			select {
			case <-l.ctx.Done():
				return
			case <-time.After(rand.N(2 * meanPause)):
			}
			l.acting.RLock()
			ctx, cancel := context.WithTimeout(l.ctx, requestTimeout)
			act(ctx, agent)
			cancel()
			l.acting.RUnlock()
		}
	})
}

func (l *load) whileIdle(do func()) {
	l.acting.Lock()
	defer l.acting.Unlock()
	do()
}

// ration limits costly actions by the round, not by the clock, so that a slow machine is not buried.
type ration struct{ left atomic.Int64 }

func (r *ration) of(act action) action {
	return func(ctx context.Context, agent *harness.Agent) {
		if r.left.Add(-1) >= 0 {
			act(ctx, agent)
		}
	}
}

func until(ctx context.Context) *api.WriteOptions { return new(api.WriteOptions).WithContext(ctx) }

// acknowledged lists what the cluster has said it stored.
type acknowledged struct {
	mu    sync.Mutex
	names []string
}

func (a *acknowledged) add(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.names = append(a.names, name)
}

func (a *acknowledged) list() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.names)
}

// ledger writes variables that are never written again.
type ledger struct {
	tried   atomic.Int64
	written acknowledged
}

func (l *ledger) write(ctx context.Context, agent *harness.Agent) { _ = l.writeText(ctx, agent, "x") }

func (l *ledger) writeText(ctx context.Context, agent *harness.Agent, text string) error {
	path := fmt.Sprintf("ledger/%06d", l.tried.Add(1))
	_, _, err := agent.API().Variables().Create(&api.Variable{Path: path, Items: api.VariableItems{"text": text}}, until(ctx))
	if err == nil {
		l.written.add(path)
	}
	return err
}

// missingFrom lists the acknowledged writes that a server's own copy of the state lacks.
func (l *ledger) missingFrom(server *harness.Agent) []string {
	stored, _, err := server.API().Variables().PrefixList("ledger/", &api.QueryOptions{AllowStale: true})
	if err != nil {
		return []string{err.Error()}
	}
	has := map[string]bool{}
	for _, variable := range stored {
		has[variable.Path] = true
	}
	return slices.DeleteFunc(l.written.list(), func(path string) bool { return has[path] })
}
