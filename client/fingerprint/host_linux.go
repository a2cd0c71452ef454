package fingerprint

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// readText returns nothing for a file that this machine lacks.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// releaseField returns the value of the first line of os-release that reads "key=value".
func releaseField(release, key string) string {
	for line := range strings.Lines(release) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == key {
			return strings.Trim(value, " \t\r\n\"'")
		}
	}
	return ""
}

// readProc returns zero for whatever this machine does not tell.
func readProc() (firstCPU procfs.CPUInfo, memoryBytes int64) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return firstCPU, 0
	}
	if cpus, _ := fs.CPUInfo(); len(cpus) > 0 {
		firstCPU = cpus[0]
	}
	if memory, _ := fs.Meminfo(); memory.MemTotalBytes != nil {
		memoryBytes = int64(*memory.MemTotalBytes)
	}
	return firstCPU, memoryBytes
}

// HostCores lists the cores that the agent may use.
func HostCores() (cores []uint16, _ error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, fmt.Errorf("listing CPU cores: %w", err)
	}
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, uint16(core))
		}
	}
	return cores, nil
}

func readHost(allocDir string) (*host, error) {
	var uname unix.Utsname
	if err := unix.Uname(&uname); err != nil {
		return nil, fmt.Errorf("uname: %w", err)
	}
	cores, err := HostCores()
	if err != nil {
		return nil, err
	}
	cpu, memoryBytes := readProc()
	maxKHz, _ := strconv.ParseInt(readText("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"), 10, 64)
	release := readText("/etc/os-release")
	h := &host{
		mhz:         cmp.Or(maxKHz/1000, int64(cpu.CPUMHz)),
		cores:       cores,
		memoryBytes: memoryBytes,
		attributes: map[string]string{
			"cpu.modelname":         strings.TrimSpace(cpu.ModelName),
			"kernel.arch":           unix.ByteSliceToString(uname.Machine[:]),
			"kernel.version":        unix.ByteSliceToString(uname.Release[:]),
			"os.cgroups.version":    cgroupsVersion(),
			"os.name":               releaseField(release, "ID"),
			"os.version":            releaseField(release, "VERSION_ID"),
			"unique.storage.volume": volumeOf(allocDir),
		},
	}
	if h.mhz > 0 {
		h.attributes["cpu.frequency"] = strconv.FormatInt(h.mhz, 10)
	}
	if exact := readText("/etc/debian_version"); h.attributes["os.name"] == "debian" && exact != "" {
		h.attributes["os.version"] = exact
	}
	nodes, _ := filepath.Glob("/sys/devices/system/node/node[0-9]*")
	h.attributes["numa.node.count"] = strconv.Itoa(max(1, len(nodes)))
	for _, node := range nodes {
		h.attributes["numa."+filepath.Base(node)+".cores"] = readText(filepath.Join(node, "cpulist"))
	}
	maps.DeleteFunc(h.attributes, func(_, value string) bool { return value == "" })
	return h, nil
}

func cgroupsVersion() string {
	var stat unix.Statfs_t
	switch err := unix.Statfs("/sys/fs/cgroup", &stat); {
	case err == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC:
		return "2"
	case err == nil && stat.Type == unix.TMPFS_MAGIC:
		return "1"
	}
	return ""
}

// volumeOf names the device that is mounted nearest above dir.
func volumeOf(dir string) (device string) {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	longest := 0
	mounts, _ := proc.Mounts()
	for _, mount := range mounts {
		if point := strings.TrimSuffix(mount.Point, "/") + "/"; len(point) >= longest && strings.HasPrefix(dir+"/", point) {
			device, longest = mount.Source, len(point)
		}
	}
	return device
}

// defaultRouteDevice relies on the kernel listing routes by rising metric.
func defaultRouteDevice() string {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		routes, _ := fs.NetRoute()
		for _, route := range routes {
			if route.Destination == 0 && route.Mask == 0 {
				return route.Iface
			}
		}
	}
	// procfs does not read this file.
	for line := range strings.Lines(readText("/proc/net/ipv6_route")) {
		if route := strings.Fields(line); len(route) > 9 && route[1] == "00" && route[9] != "lo" {
			return route[9]
		}
	}
	return ""
}

// MeasureDisk looks at the file system that holds dir.
func MeasureDisk(dir string) (Disk, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Disk{}, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	used := stat.Blocks - stat.Bfree
	return Disk{
		Bytes:      int64(stat.Blocks * uint64(stat.Bsize)),
		BytesUsed:  100 * float64(used) / float64(max(1, used+stat.Bavail)),
		InodesUsed: 100 * float64(stat.Files-min(stat.Ffree, stat.Files)) / float64(max(1, stat.Files)),
	}, nil
}

// HostUUID returns the machine's own ID, or nothing.
func HostUUID() string {
	if id := readText("/sys/class/dmi/id/product_uuid"); id != "" {
		return strings.ToLower(id)
	}
	if id := readText("/etc/machine-id"); len(id) == 32 {
		return strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")
	}
	return ""
}
