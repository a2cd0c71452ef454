package usage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/prometheus/procfs"

	"github.com/drover/drover/client/driver"
)

type meterFunc func() (driver.Usage, error)

func (read meterFunc) Usage(context.Context, driver.TaskID) (driver.Usage, error) { return read() }

func TestRatesComeFromSuccessiveReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, readings := time.Now(), 0
		halfBusy := Task{ID: driver.TaskID{Task: "web"}, Meter: meterFunc(func() (driver.Usage, error) {
			readings++
			return driver.Usage{UserTime: time.Hour + time.Since(start)/2, RSS: 7}, nil
		})}
		var g Gauges
		for _, step := range []struct {
			after    time.Duration
			readings int
		}{{0, 2}, {freshFor / 2, 0}, {5 * time.Second, 1}, {2 * staleAfter, 2}} {
			time.Sleep(step.after)
			readings = 0
			used, err := g.Tasks(t.Context(), []Task{halfBusy}, int64(1000*runtime.NumCPU()))
			must.NoError(t, err)
			must.Eq(t, step.readings, readings)
			must.Eq(t, 50, used.Tasks["web"].ResourceUsage.CpuStats.Percent)
			must.Eq(t, 500, used.ResourceUsage.CpuStats.TotalTicks)
			must.Eq(t, &api.MemoryStats{RSS: 7, Measured: []string{"RSS", "Swap"}}, used.ResourceUsage.MemoryStats)
		}
	})
}

func TestFallingCountersAndFailingTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var g Gauges
		used, err := g.Tasks(t.Context(), []Task{
			{ID: driver.TaskID{Task: "falls"}, Meter: meterFunc(func() (driver.Usage, error) {
				return driver.Usage{UserTime: time.Hour - time.Since(start)}, nil
			})},
			{ID: driver.TaskID{Task: "fails"}, Meter: meterFunc(func() (driver.Usage, error) { return driver.Usage{}, errors.New("gone") })},
		}, 1000)
		must.EqError(t, err, `measuring task "fails": gone`)
		must.MapLen(t, 1, used.Tasks)
		must.Eq(t, 0, used.ResourceUsage.CpuStats.Percent)

		time.Sleep(2 * staleAfter)
		g.gaugeOf(driver.TaskID{Task: "next"})
		must.MapLen(t, 1, g.tasks)
	})
}

func TestHostCounters(t *testing.T) {
	procWith := func(file, text string) procfs.FS {
		dir := t.TempDir()
		must.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		fs, err := procfs.NewFS(dir)
		must.NoError(t, err)
		return fs
	}
	parseCores := func(stat string) []coreTimes {
		cores, err := readCores(procWith("stat", stat))
		must.NoError(t, err)
		return cores
	}
	before := parseCores("cpu  1 1 1 1 1 1 1 1 1 1\ncpu0 100 0 100 100 0 0 0 0 0 0\nintr 1 2 3 4 5 6 7 8 9\n")
	after := parseCores("cpu0 140 5 110 135 5 0 0 5 40 0\n")
	must.Eq(t, []Core{{api.HostCPUStats{CPU: "cpu0", User: 40, System: 10, Idle: 35}, 60, 1200, 5200}}, coreLoads(before, after, 2000))
	must.Eq(t, []Core{{HostCPUStats: api.HostCPUStats{CPU: "cpu0"}, TicksSpent: 5200}}, coreLoads(after, after, 2000))

	memory, err := readMemory(procWith("meminfo", "MemTotal: 100 kB\nMemFree: 40 kB\nMemAvailable: 60 kB\nBuffers: 5 kB\nCached: 20 kB\n"))
	must.NoError(t, err)
	must.Eq(t, &api.HostMemoryStats{Total: 100 << 10, Free: 40 << 10, Available: 60 << 10, Used: 35 << 10}, memory)
}
