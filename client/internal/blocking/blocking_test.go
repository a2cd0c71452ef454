package blocking

import (
	"context"
	"errors"
	"testing"

	"github.com/shoenig/test/must"
)

func TestCallEndsWithItsContext(t *testing.T) {
	late := errors.New("late")
	ctx, cancel := context.WithCancelCause(t.Context())
	must.ErrorIs(t, Run(ctx, func() error {
		cancel(late)
		<-t.Context().Done()
		return nil
	}), late)
}

func TestPanicReachesTheCaller(t *testing.T) {
	defer func() {
		cause, _ := recover().(string)
		must.StrContains(t, cause, "broken")
	}()
	_ = Run(t.Context(), func() error { panic("broken") })
}
