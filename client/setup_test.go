package client

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
)

func TestSetupThatAnAgentResumesWaitsForTheServers(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		c.provided(func(provide.Alloc) *provide.Provision {
			return &provide.Provision{Acquire: func(ctx context.Context) error {
				if !retry.Sleep(ctx, time.Minute) {
					return ctx.Err()
				}
				return c.call(func() error { return nil })
			}}
		})
		c.put(service("a"))
		pass(sec)
		c.crash()
		c.edit(func() { c.down = true })
		c.start()
		pass(5 * time.Minute)
		c.edit(func() { c.down = false })
		pass(2 * time.Minute)
		must.Eq(t, "running", c.seen("a").Status)
	})
}

func TestFailedSetupSaysWhyAndGivesEverythingBack(t *testing.T) {
	simulate(t, func(t *testing.T, c *cluster) {
		var d diary
		c.provided(d.of("A"), func(provide.Alloc) *provide.Provision {
			return &provide.Provision{
				Acquire: func(context.Context) error { return errors.New("no address left") },
				Release: func(context.Context) error { return d.note("release B") },
			}
		})
		c.put(service("a"))
		pass(sec)
		must.Eq(t, "failed", c.seen("a").Status)
		must.StrContains(t, c.story("a", "t"), "thing B: no address left")
		must.Eq(t, []string{"acquire A", "release B", "release A"}, d.take())

		must.NoError(t, os.WriteFile(c.path("b"), nil, 0o600))
		c.put(service("b"))
		pass(sec)
		must.Eq(t, "failed", c.seen("b").Status)
		must.StrContains(t, c.story("b", "t"), "failed to prepare its directory")
		must.SliceEmpty(t, c.driver.Processes())
	})
}
