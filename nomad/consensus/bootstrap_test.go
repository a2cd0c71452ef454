package consensus

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestServersThatExpectNoneWaitToBeJoined(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.start("a", 0), w.start("b", 0)
		time.Sleep(time.Minute)
		for _, s := range []*server{a, b} {
			must.SliceEmpty(t, s.Peers())
			must.Eq(t, "", s.LeaderAddress())
		}
		leaderOf(t, w.start("c", 1)).awaitVoters(t, a, b, w.running["c:1"])
	})
}
