package fence

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/internal/proc"
)

func TestChoose(t *testing.T) {
	const (
		v1 = `tmpfs /sys/fs/cgroup tmpfs rw,mode=755 0 0
cgroup /sys/fs/cgroup/cpuset cgroup rw,cpuset 0 0
cgroup /sys/fs/cgroup/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0
cgroup /sys/fs/cgroup/memory cgroup rw,memory 0 0
cgroup /sys/fs/cgroup/freezer cgroup rw,freezer 0 0
`
		hybrid = v1 + "cgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n"
	)
	for _, c := range []struct {
		table    string
		v2Usable bool
		want     []string
	}{
		{"cgroup2 /sys/fs/cgroup cgroup2 rw,nsdelegate,memory_recursiveprot 0 0\n", true, []string{""}},
		{"cgroup2 /sys/fs/cgroup cgroup2 ro,nsdelegate 0 0\n", true, nil},
		{"cgroup /sys/fs/cgroup/all cgroup rw,cpu,memory,freezer 0 0\n", true, []string{"/all"}},
		{hybrid, true, []string{"/unified", "/memory", "/cpu,cpuacct"}},
		{hybrid, false, []string{"/freezer", "/memory", "/cpu,cpuacct"}},
		{hybrid + "cgroup /sys/fs/cgroup/devices cgroup rw,devices 0 0\n", true, []string{"/unified", "/memory", "/cpu,cpuacct", "/devices"}},
		{v1, true, []string{"/freezer", "/memory", "/cpu,cpuacct"}},
	} {
		var got []string
		for _, chosen := range choose(hierarchies(proc.ParseMounts(c.table)), c.v2Usable) {
			got = append(got, chosen.Path[len("/sys/fs/cgroup"):])
		}
		must.Eq(t, c.want, got)
	}
}

func TestSettings(t *testing.T) {
	values := func(c Cgroup, limits Limits) map[string]int64 {
		c.Controllers = []string{memory, cpu}
		got := map[string]int64{}
		for _, s := range c.settings(limits) {
			got[s.file] = s.value
		}
		return got
	}
	limits := Limits{CPUShares: 1024, Memory: 200, MemoryReserve: 100}
	must.Eq(t, map[string]int64{"memory.max": 200, "memory.low": 100, "memory.swap.max": 0, "cpu.weight": 39}, values(Cgroup{V2: true}, limits))
	must.Eq(t, map[string]int64{"memory.limit_in_bytes": 200, "memory.memsw.limit_in_bytes": 200, "memory.soft_limit_in_bytes": 100, "memory.swappiness": 0, "cpu.shares": 1024}, values(Cgroup{}, limits))
	must.Eq(t, map[string]int64{"cpu.weight": 1}, values(Cgroup{V2: true}, Limits{CPUShares: 1}))
	must.Eq(t, map[string]int64{"cpu.weight": 10000}, values(Cgroup{V2: true}, Limits{CPUShares: 1 << 30}))
}

func TestKernelWithoutSwapControls(t *testing.T) {
	for file, c := range map[string]Cgroup{"memory.max": {V2: true}, "memory.limit_in_bytes": {}} {
		c.Path, c.Controllers = t.TempDir(), []string{memory}
		must.Error(t, c.limit(Limits{Memory: 200}))
		must.NoError(t, os.WriteFile(filepath.Join(c.Path, file), nil, 0o600))
		must.NoError(t, c.limit(Limits{Memory: 200}))
		must.FileContains(t, filepath.Join(c.Path, file), "200")
	}
}
