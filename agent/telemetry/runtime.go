package telemetry

import (
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

var processStart = time.Now()

func (r *Reading) addRuntime() {
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	addGauge(r, "runtime.num_goroutines", runtime.NumGoroutine(), nil)
	addGauge(r, "runtime.alloc_bytes", m.Alloc, nil)
	addGauge(r, "runtime.sys_bytes", m.Sys, nil)
	addGauge(r, "runtime.malloc_count", m.Mallocs, nil)
	addGauge(r, "runtime.free_count", m.Frees, nil)
	addGauge(r, "runtime.heap_objects", m.HeapObjects, nil)
	addGauge(r, "runtime.total_gc_pause_ns", m.PauseTotalNs, nil)
	addGauge(r, "runtime.total_gc_runs", m.NumGC, nil)
	r.addPauses(&m)
	if r.config.Prometheus {
		r.addProcess(&m)
	}
}

func (r *Reading) addPauses(m *runtime.MemStats) {
	pauses := series{name: "runtime.gc_pause_ns", kind: summary, value: float64(m.PauseTotalNs), count: uint64(m.NumGC)}
	from, to := r.interval()
	for i, length := range m.PauseNs {
		ended := time.Unix(0, int64(m.PauseEnd[i]))
		if r.at.Sub(ended) <= sampleLife {
			pauses.latest = append(pauses.latest, float64(length))
		}
		if !ended.Before(from) && ended.Before(to) {
			pauses.recent.add(float64(length))
		}
	}
	slices.Sort(pauses.latest)
	r.add(pauses)
}

// addProcess adds the usual families of a Go program that Prometheus scrapes. It leaves out what it cannot read.
func (r *Reading) addProcess(m *runtime.MemStats) {
	add := func(k kind, name string, value float64) {
		r.process = append(r.process, series{name: name, kind: k, value: value})
	}
	r.process = append(r.process, series{name: "go_info", kind: gauge, value: 1, labels: labels{{"version", runtime.Version()}}})
	add(gauge, "go_goroutines", float64(runtime.NumGoroutine()))
	add(gauge, "go_threads", float64(pprof.Lookup("threadcreate").Count()))
	add(gauge, "go_memstats_alloc_bytes", float64(m.Alloc))
	add(counter, "go_memstats_alloc_bytes_total", float64(m.TotalAlloc))
	add(gauge, "go_memstats_heap_alloc_bytes", float64(m.HeapAlloc))
	add(gauge, "go_memstats_heap_inuse_bytes", float64(m.HeapInuse))
	add(gauge, "go_memstats_heap_objects", float64(m.HeapObjects))
	add(gauge, "go_memstats_stack_inuse_bytes", float64(m.StackInuse))
	add(gauge, "go_memstats_sys_bytes", float64(m.Sys))
	add(gauge, "process_start_time_seconds", float64(processStart.UnixMilli())/1000)

	var used syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &used) == nil {
		add(counter, "process_cpu_seconds_total", time.Duration(used.Utime.Nano()+used.Stime.Nano()).Seconds())
	}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		add(gauge, "process_max_fds", float64(files.Cur))
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if open, err := self.FileDescriptors(); err == nil {
		add(gauge, "process_open_fds", float64(len(open)))
	}
	if memory, err := self.Statm(); err == nil {
		add(gauge, "process_virtual_memory_bytes", float64(memory.SizeBytes()))
		add(gauge, "process_resident_memory_bytes", float64(memory.ResidentBytes()))
	}
}
