package httpapi

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"
)

func TestGateQueuesThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, finish, leave := newGate(2, 2), make(chan struct{}), make(chan struct{})
		var begun atomic.Int32
		work := func() (any, error) {
			begun.Add(1)
			<-finish
			return nil, nil
		}
		for _, left := range []chan struct{}{nil, nil, nil, leave} {
			go func() { _, _ = g.pass(left, work) }()
			synctest.Wait()
		}
		must.Eq(t, 2, begun.Load())
		_, err := g.pass(nil, work)
		must.Eq(t, http.StatusTooManyRequests, statusOf(err))

		close(leave)
		synctest.Wait()
		close(finish)
		synctest.Wait()
		must.Eq(t, 3, begun.Load())
		_, err = g.pass(nil, work)
		must.NoError(t, err)
	})
}
