package consensus

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestConcurrentReadsShareAQuorumCheck(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio()
		leader := servers[0]
		_, err := servers[1].ConfirmLeadership(t.Context(), 0)
		must.ErrorIs(t, err, model.ErrNoLeader)

		// The cut holds the first check back until all have asked.
		w.network.Cut(leader.Self().Address(), "*")
		before := leader.transport.acks.round.Load()
		var reads sync.WaitGroup
		for range 100 {
			reads.Go(func() {
				_, err := leader.ConfirmLeadership(t.Context(), 0)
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
		term, err := leader.ConfirmLeadership(t.Context(), 0)
		must.NoError(t, err)

		for _, voter := range servers[1:] {
			w.network.Cut(leader.Self().Address(), voter.Self().Address())
		}
		_, err = leader.ConfirmLeadership(t.Context(), 0)
		must.ErrorIs(t, err, model.ErrNoLeader)
		<-term.Done()
	})
}

func TestASoleServerAsksNobody(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		alone := leaderOf(t, w.start("a", 1))
		_, err := alone.ConfirmLeadership(t.Context(), 0)
		must.NoError(t, err)
		must.Zero(t, alone.transport.acks.round.Load())
	})
}

func TestRecentHeartbeatsSpareAQuorumCheck(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const maxAge = 250 * time.Millisecond
		leader := w.trio()[0]
		for range 20 {
			time.Sleep(130 * time.Millisecond)
			_, err := leader.ConfirmLeadership(t.Context(), maxAge)
			must.NoError(t, err)
		}
		must.Zero(t, leader.transport.acks.round.Load())

		// Raft has yet to notice the cut.
		w.network.Cut(leader.Self().Address(), "*")
		time.Sleep(maxAge)
		must.True(t, leader.Leadership().Local)
		_, err := leader.ConfirmLeadership(t.Context(), maxAge)
		must.ErrorIs(t, err, model.ErrNoLeader)
	})
}
