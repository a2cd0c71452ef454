package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/variables"
)

func TestEveryServerReadsEveryVariableThroughARotationAndAnElection(t *testing.T) {
	const count = 2000
	key := func(i int) model.VariableKey {
		return model.VariableKey{Namespace: api.DefaultNamespace, Path: fmt.Sprint("v", i)}
	}
	scripted(t, func(h *history) {
		h.build(3, nil, nil)
		first, leader := h.leader()
		require := func(holds bool, format string, args ...any) {
			if !holds {
				h.locked(func() { h.broke(replicasAlike, format, args...) })
			}
		}
		put := func(i int) {
			_, err := leader.Variables.Put(variables.PutRequest{Key: key(i), Items: api.VariableItems{"k": key(i).Path}})
			h.mustWork("writing a variable", err)
		}
		// The first key is made under a mutex, and a second writer that waited for it would stop the clock.
		h.pass(5 * sec)
		put(0)
		var writes sync.WaitGroup
		for from := range 100 {
			writes.Go(func() {
				for i := from; i < count; i += 100 {
					put(i)
				}
			})
		}
		writes.Wait()
		h.pass(sec)
		old := leader.Store().View().ActiveRootKey().ID
		// check returns how many variables still need the old key.
		check := func(agent *nomad.Server) int {
			view := agent.Store().View()
			for i := range count {
				items, err := agent.Variables.Items(view, view.Variable(key(i)))
				require(err == nil && items["k"] == key(i).Path, "variable %d reads %v: %v", i, items, err)
			}
			left := len(slices.Collect(view.VariablesSealedBy(old)))
			require(left == 0 || view.RootKey(old).State != api.RootKeyStateInactive, "%d variables need a key that is inactive", left)
			return left
		}

		_, err := leader.Keyring.RotateRootKey(true, time.Time{})
		h.mustWork("rotating the key", err)
		for view := leader.Store().Watch(); len(slices.Collect(view.VariablesSealedBy(old))) == count; view = leader.Store().Watch() {
			h.mustWork("watching the rotation", view.Wait(context.Background()))
		}
		end := h.begin(&h.faults)
		first.crash()
		for _, s := range h.servers {
			if s != first {
				require(check(s.agent.Load()) > 0, "the rotation was over before its leader")
			}
		}
		h.pass(10 * sec)
		first.start()
		end()
		h.await("the servers to agree", 0, func() string { return "" })
		for _, s := range h.servers {
			agent := s.agent.Load()
			require(check(agent) == 0 && agent.Store().View().RootKey(old).State == api.RootKeyStateInactive, "the rotation has not ended on %s", s.name)
		}
	})
}
