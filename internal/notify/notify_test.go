package notify

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestNotificationsAreKeptAndMerged(t *testing.T) {
	c := New()
	must.Eq(t, 0, len(c))
	c.Notify()
	c.Notify()
	<-c
	must.Eq(t, 0, len(c))
}

func TestBroadcastWakesOnlyEarlierWaiters(t *testing.T) {
	var b Broadcast
	b.Notify()
	first, second := b.Changed(), b.Changed()
	b.Notify()
	<-first
	<-second
	select {
	case <-b.Changed():
		t.Fatal("woken with no change")
	default:
	}
}
