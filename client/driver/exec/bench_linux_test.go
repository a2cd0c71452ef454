package exec

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func BenchmarkStartToExit(b *testing.B) {
	keepertest.NeedRoot(b)
	d, err := New(keepertest.Open(b, keepertest.Dir(b)), Config{})
	must.NoError(b, err)
	task := drivertest.NewTask(b)
	task.Config = map[string]any{"command": "true"}
	for b.Loop() {
		_, err := d.Start(b.Context(), task)
		must.NoError(b, err)
		status, err := d.Wait(b.Context(), task.ID)
		must.NoError(b, err)
		must.True(b, status.Exit.Succeeded())
		must.NoError(b, d.Destroy(b.Context(), task.ID))
	}
}
