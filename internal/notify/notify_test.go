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
