package consensus

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestConcurrentReadsShareAQuorumCheck(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio()
		leader := servers[0]
		_, err := servers[1].ConfirmLeadership(t.Context())
		must.ErrorIs(t, err, model.ErrNoLeader)

		// The cut holds the first check back until all have asked.
		w.network.Cut(leader.Self().Address(), "*")
		before := leader.transport.acks.round.Load()
		var reads sync.WaitGroup
		for range 100 {
			reads.Go(func() {
				_, err := leader.ConfirmLeadership(t.Context())
				test.NoError(t, err)
			})
		}
		synctest.Wait()
		w.network.Heal()
		reads.Wait()
		must.Between(t, 1, leader.transport.acks.round.Load()-before, 2)
	})
}

func TestOnlyVotersConfirmALeader(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio()
		leader, learner := servers[0], w.start("d", 0)
		leader.write(t, "x")
		awaitWrite(t, "x", learner)
		must.Len(t, 3, leader.voters())
		term, err := leader.ConfirmLeadership(t.Context())
		must.NoError(t, err)

		for _, voter := range servers[1:] {
			w.network.Cut(leader.Self().Address(), voter.Self().Address())
		}
		_, err = leader.ConfirmLeadership(t.Context())
		must.ErrorIs(t, err, model.ErrNoLeader)
		<-term.Done()
	})
}

func TestASoleServerAsksNobody(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		alone := leaderOf(t, w.start("a", 1))
		_, err := alone.ConfirmLeadership(t.Context())
		must.NoError(t, err)
		must.Zero(t, alone.transport.acks.round.Load())
	})
}
