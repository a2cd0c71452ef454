package rawexec

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func BenchmarkStartToExit(b *testing.B) {
	for _, count := range []int{1, 100} {
		b.Run(fmt.Sprint("tasks=", count), func(b *testing.B) {
			d := newDriver(b, Config{Enabled: true})
			template := newTask(b, map[string]any{"command": "true"})
			run(b, d, template)
			for b.Loop() {
				var tasks sync.WaitGroup
				for i := range count {
					task := *template
					task.ID.Task = fmt.Sprint("task", i)
					tasks.Go(func() { must.True(b, run(b, d, &task).Succeeded()) })
				}
				tasks.Wait()
			}
		})
	}
}

// BenchmarkKeeperMemory reports what 50 running tasks add to an idle keeper.
func BenchmarkKeeperMemory(b *testing.B) {
	const count = 50
	for b.Loop() {
		dir, ctx := keepertest.Dir(b), drivertest.Context(b)
		d, err := New(keepertest.Open(b, dir), Config{Enabled: true})
		must.NoError(b, err)
		task := newTask(b, shell("echo started; exec sleep 300"))
		_, err = d.Inspect(ctx, task.ID)
		must.NoError(b, err)
		pid := keepertest.Keepers(dir)[0]

		idle := pssKiB(b, pid)
		for task.ID.Attempt = range count {
			_, err := d.Start(ctx, task)
			must.NoError(b, err)
		}
		b.ReportMetric((pssKiB(b, pid)-idle)/count, "KiB/task")
		for task.ID.Attempt = range count {
			must.NoError(b, d.Destroy(ctx, task.ID))
		}
	}
}

func pssKiB(b *testing.B, pid int) (pss float64) {
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	must.NoError(b, err)
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	_, err = fmt.Sscan(rest, &pss)
	must.NoError(b, err)
	return pss
}
