package client

import (
	"fmt"
	"runtime"
	"testing"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

func durableCluster(b *testing.B) *cluster {
	c := newCluster(b)
	c.config.Dev = false
	c.restart()
	return c
}

// runAll assigns allocations, and returns when all of them have the status.
func (c *cluster) runAll(status string, allocs ...*model.Allocation) {
	for _, alloc := range allocs {
		c.put(alloc)
	}
	for len(allocs) > 0 {
		c.mu.Lock()
		reached, changed := c.allocs[allocs[0].ID].Observed.Status == status, c.changed
		c.mu.Unlock()
		if reached {
			allocs = allocs[1:]
		} else {
			<-changed
		}
	}
}

func BenchmarkAssignmentToRunning(b *testing.B) {
	c := durableCluster(b)
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	before := inUse()
	for i := 0; b.Loop(); i++ {
		c.runAll("running", service(fmt.Sprint(i)))
	}
	b.ReportMetric((inUse()-before)/float64(b.N), "B/idle-alloc")
}

func BenchmarkHundredBatchAllocations(b *testing.B) {
	c := durableCluster(b)
	for round := 0; b.Loop(); round++ {
		var allocs []*model.Allocation
		for i := range 100 {
			allocs = append(allocs, batch(fmt.Sprint(round, "-", i), f.Exits(0, 0)))
		}
		c.runAll("complete", allocs...)
	}
}

func BenchmarkRestart(b *testing.B) {
	c := durableCluster(b)
	for b.Loop() {
		c.restart()
	}
}
