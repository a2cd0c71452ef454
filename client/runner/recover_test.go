package runner

import (
	"context"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
)

func TestProviderPanicBecomesAnError(t *testing.T) {
	provision := withRecover(provide.Provision{
		Acquire: func(context.Context) error { panic("bug") },
		Prepare: func(context.Context, string) error { panic("bug") },
	}, "templates", hclog.NewNullLogger())
	must.ErrorContains(t, provision.Acquire(t.Context()), "internal error in templates")
	must.ErrorContains(t, provision.Prepare(t.Context(), "t"), "internal error in templates")
	must.Nil(t, withRecover(provide.Provision{}, "none", hclog.NewNullLogger()).Acquire)
}
