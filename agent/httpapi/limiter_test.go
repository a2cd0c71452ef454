package httpapi

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"
)

func TestLimiterQueuesThenRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, finish, leave := NewLimiter(2, 2), make(chan struct{}), make(chan struct{})
		var begun atomic.Int32
		work := func() (any, error) {
			begun.Add(1)
			<-finish
			return nil, nil
		}
		for _, canceled := range []chan struct{}{nil, nil, nil, leave} {
			go func() { _, _ = l.Do(canceled, work) }()
			synctest.Wait()
		}
		must.Eq(t, 2, begun.Load())
		_, err := l.Do(nil, work)
		must.Eq(t, http.StatusTooManyRequests, statusOf(err))

		close(leave)
		synctest.Wait()
		close(finish)
		synctest.Wait()
		must.Eq(t, 3, begun.Load())
		_, err = l.Do(nil, work)
		must.NoError(t, err)
	})
}
