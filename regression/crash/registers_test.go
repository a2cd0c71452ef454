package crash

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

var registerPaths = []string{"register/a", "register/b"}

// version is the content of a variable. The zero value is one that does not exist.
type version struct {
	value string
	index uint64
}

func versionOf(v *api.Variable) version { return version{v.Items["value"], v.ModifyIndex} }

type outcome int

const (
	unknown outcome = iota
	swapped
	refused
)

// attempt is one check-and-set. No two write the same value.
type attempt struct {
	path, value string
	expected    uint64
	outcome     outcome
	// after is what the answer showed: the new version, or the one in the way.
	after      version
	start, end time.Duration
}

// registers records check-and-set on a few variables that all users contend for.
type registers struct {
	began   time.Time
	mu      sync.Mutex
	history []attempt
	counts  map[outcome]int
}

func newRegisters() *registers { return &registers{began: time.Now(), counts: map[outcome]int{}} }

// writer is a user who expects the version that it saw last, and moves to the
// next variable once it has had its way.
func (r *registers) writer() action {
	seen, turn := map[string]uint64{}, 0
	return func(ctx context.Context, agent *harness.Agent) {
		path := registerPaths[turn%len(registerPaths)]
		a := r.checkAndSet(ctx, agent, path, seen[path])
		if a.outcome != unknown {
			seen[path] = a.after.index
		}
		if a.outcome == swapped {
			turn++
		}
	}
}

func (r *registers) checkAndSet(ctx context.Context, agent *harness.Agent, path string, expected uint64) attempt {
	a := attempt{path: path, value: rand.Text(), expected: expected, start: time.Since(r.began)}
	stored, _, err := agent.API().Variables().CheckedUpdate(
		&api.Variable{Path: path, ModifyIndex: expected, Items: api.VariableItems{"value": a.value}}, until(ctx))
	a.end = time.Since(r.began)
	if conflict, ok := errors.AsType[api.ErrCASConflict](err); ok {
		a.outcome, a.after = refused, versionOf(conflict.Conflict)
	} else if err == nil {
		a.outcome, a.after = swapped, versionOf(stored)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, a)
	r.counts[a.outcome]++
	return a
}

func (r *registers) successes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[swapped]
}

func (r *registers) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("check-and-set: %d made, %d refused, %d unanswered", r.counts[swapped], r.counts[refused], r.counts[unknown])
}

// check ends the history with a look at each variable, and has porcupine judge it.
func (r *registers) check(c *harness.Cluster) error {
	for _, path := range registerPaths {
		c.Await("the last version of "+path, func() bool {
			return r.checkAndSet(context.Background(), c.Server(), path, math.MaxInt64).outcome != unknown
		})
		r.mu.Lock()
		history := slices.DeleteFunc(slices.Clone(r.history), func(a attempt) bool { return a.path != path })
		r.mu.Unlock()
		switch porcupine.CheckOperationsTimeout(register, operations(history), harness.Patience) {
		case porcupine.Illegal:
			return fmt.Errorf("the history of %s is not linearizable; it ends %+v", path, history[max(0, len(history)-200):])
		case porcupine.Unknown:
			return fmt.Errorf("porcupine ran out of time on %s", path)
		}
	}
	return nil
}

// operations settles the attempts that got no answer. A version can only be
// replaced by a user who has seen it, and the history ends with a look. So such
// an attempt took effect, at any time after its start, just if its value was seen.
func operations(history []attempt) (list []porcupine.Operation) {
	seen := map[string]version{}
	for _, a := range history {
		seen[a.after.value] = a.after
	}
	for _, a := range history {
		if a.outcome == unknown {
			made, ok := seen[a.value]
			if !ok {
				continue
			}
			a.outcome, a.after, a.end = swapped, made, math.MaxInt64
		}
		list = append(list, porcupine.Operation{Input: a, Call: int64(a.start), Return: int64(a.end)})
	}
	return list
}

var register = porcupine.Model{
	Init: func() any { return version{} },
	Step: func(state, input, _ any) (bool, any) {
		now, a := state.(version), input.(attempt)
		if a.expected != now.index {
			return a.outcome == refused && a.after == now, now
		}
		return a.outcome == swapped && a.after.value == a.value && a.after.index > now.index, a.after
	},
}
