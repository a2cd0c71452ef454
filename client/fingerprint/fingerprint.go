// Package fingerprint measures the machine. It reads local files and asks the
// kernel, and sends nothing over any network.
package fingerprint

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/drover/drover/model"
	"github.com/drover/drover/version"
)

const (
	mb = 1 << 20
	// assumedMHz stands in where the kernel does not tell, as on many ARM machines.
	assumedMHz = 1000
)

// Signals are those that a task can be sent.
var Signals = []string{
	"SIGABRT", "SIGALRM", "SIGBUS", "SIGCONT", "SIGFPE", "SIGHUP", "SIGILL", "SIGINT", "SIGIO",
	"SIGIOT", "SIGKILL", "SIGPIPE", "SIGPROF", "SIGQUIT", "SIGSEGV", "SIGSTOP", "SIGSYS", "SIGTERM",
	"SIGTRAP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGXCPU", "SIGXFSZ",
}

// Options is what the agent's configuration says about the machine.
type Options struct {
	AllocDir string
	// Total replaces what is measured, wherever it is not zero.
	Total    model.Capacity
	Reserved model.Capacity

	Interface       string
	PreferredFamily string
	HostNetworks    []HostNetwork
}

// Machine is what was found.
type Machine struct {
	Attributes map[string]string
	Total      model.Capacity
	Addresses  []model.NodeAddress
}

// host is what only the operating system can tell.
type host struct {
	attributes  map[string]string
	cores       []uint16
	mhz         int64
	memoryBytes int64
}

// Disk is the size of a file system, and how full it is in percent.
type Disk struct {
	Bytes                 int64
	BytesUsed, InodesUsed float64
}

// Measure looks at the machine.
func Measure(opts Options) (*Machine, error) {
	h, err := readHost(opts.AllocDir)
	if err != nil {
		return nil, err
	}
	disk, err := MeasureDisk(opts.AllocDir)
	if err != nil {
		return nil, err
	}
	m := &Machine{Attributes: h.attributes, Total: opts.Total}
	if m.Addresses, err = addresses(opts); err != nil {
		return nil, err
	}
	total := &m.Total
	total.CPU = cmp.Or(total.CPU, cmp.Or(h.mhz, assumedMHz)*int64(len(h.cores)))
	memory, storage := cmp.Or(total.MemoryMB*mb, h.memoryBytes), cmp.Or(total.DiskMB*mb, disk.Bytes)
	total.MemoryMB, total.DiskMB = memory/mb, storage/mb
	if len(total.Cores) == 0 {
		total.Cores = h.cores
	}
	hostname, _ := os.Hostname()
	for name, value := range map[string]any{
		"cpu.arch":                  runtime.GOARCH,
		"cpu.numcores":              len(h.cores),
		"cpu.reservablecores":       len(total.Cores),
		"cpu.totalcompute":          total.CPU,
		"cpu.usablecompute":         max(0, total.CPU-opts.Reserved.CPU),
		"kernel.name":               runtime.GOOS,
		"memory.totalbytes":         memory,
		"nomad.version":             version.Full,
		"os.signals":                strings.Join(Signals, ","),
		"unique.hostname":           hostname,
		"unique.network.ip-address": m.Addresses[0].IP,
		"unique.storage.bytestotal": storage,
	} {
		m.Attributes[name] = fmt.Sprint(value)
	}
	return m, nil
}

// FormatCores writes cores as the kernel does: "0-2,5".
func FormatCores(cores []uint16) string {
	var spans []string
	for cores = slices.Sorted(slices.Values(cores)); len(cores) > 0; {
		n := 1
		for n < len(cores) && cores[n] == cores[n-1]+1 {
			n++
		}
		span := strconv.Itoa(int(cores[0]))
		if n > 1 {
			span += "-" + strconv.Itoa(int(cores[n-1]))
		}
		spans, cores = append(spans, span), cores[n:]
	}
	return strings.Join(spans, ",")
}
