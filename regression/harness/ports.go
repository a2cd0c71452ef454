package harness

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
)

// The sandbox's network is ours alone, so ports are counted out, not probed:
// single ports, then a block of dynamic ports per client, then the kernel's.
const (
	firstSinglePort    = 10000
	firstDynamicPort   = 20000
	firstEphemeralPort = 50000
	dynamicPortsEach   = 200
)

var singlePorts, dynamicBlocks atomic.Int64

// Port returns a port that no other test, agent or allocation is given.
func Port() int {
	return firstSinglePort + int(singlePorts.Add(1))%(firstDynamicPort-firstSinglePort)
}

func dynamicPorts() (low, high int) {
	const blocks = (firstEphemeralPort - firstDynamicPort) / dynamicPortsEach
	low = firstDynamicPort + int(dynamicBlocks.Add(1))%blocks*dynamicPortsEach
	return low, low + dynamicPortsEach - 1
}

// Listening reports whether a process listens on the TCP port, without connecting to it.
func Listening(port int) bool { return listening(os.Getpid(), port) }

// listening looks into the network namespace of a process.
func listening(pid, port int) bool {
	const stateListen = "0A"
	suffix := fmt.Sprintf(":%04X", port)
	for _, path := range []string{"net/tcp", "net/tcp6"} {
		table := procFile(pid, path) // tcp6 is missing from some kernels
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 3 && strings.HasSuffix(f[1], suffix) && f[3] == stateListen {
				return true
			}
		}
	}
	return false
}
