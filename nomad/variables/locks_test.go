package variables

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestALockLastsForItsTTLAndDelayFromItsLastRenewal(t *testing.T) {
	w := statetest.New(t)
	lock := w.Do(&model.PutVariable{Acquire: &model.Lock{TTL: 10 * time.Second, Delay: 5 * time.Second}}).Variable.Lock
	at := func(seconds int) time.Time { return w.Now.Add(time.Duration(seconds) * time.Second) }
	var timers lockTimers
	_, wake := timers.expire(w.View(), at(0))
	must.Eq(t, at(15), wake)
	must.True(t, timers.renew(lock, at(7)))
	releases, wake := timers.expire(w.View(), at(15))
	must.SliceEmpty(t, releases)
	must.Eq(t, at(22), wake)

	releases, _ = timers.expire(w.View(), at(22))
	must.Len(t, 1, releases)
	must.False(t, timers.renew(lock, at(22)))
	w.Do(&model.PutVariable{LockID: lock.ID, Acquire: lock})
	_, err := w.Try(releases[0])
	must.ErrorContains(t, err, "acquired again")
}
