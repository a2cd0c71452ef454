package harness

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Process is a row of the process table.
type Process struct {
	PID, Parent int
	Args        []string
	Executable  string
}

// Processes lists the live processes in the sandbox. A zombie is not live.
func Processes() []Process {
	entries, _ := os.ReadDir("/proc")
	var all []Process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := FindProcess(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// FindProcess returns the process with this ID, if it is live.
func FindProcess(pid int) (Process, bool) {
	stat := procFile(pid, "stat")
	// The command name before these fields may itself hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 || fields[0] == "Z" || fields[0] == "X" {
		return Process{}, false
	}
	p := Process{PID: pid}
	p.Parent, _ = strconv.Atoi(fields[1])
	p.Args = strings.Split(strings.TrimSuffix(string(procFile(pid, "cmdline")), "\x00"), "\x00")
	p.Executable, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return p, true
}

// PSS is the process's proportional share of memory, in bytes.
func (p Process) PSS() (int64, error) {
	for line := range strings.Lines(string(procFile(p.PID, "smaps_rollup"))) {
		var kib int64
		if _, err := fmt.Sscanf(line, "Pss: %d kB", &kib); err == nil {
			return kib << 10, nil
		}
	}
	return 0, fmt.Errorf("cannot read the PSS of process %d", p.PID)
}

// procFile is empty when the process has gone.
func procFile(pid int, name string) []byte {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return content
}

// processesOf finds what was started for a directory, detached helpers
// included: processes whose arguments, environment or working directory lie in
// it, and their descendants.
func processesOf(dir string) []Process {
	all := Processes()
	owned := map[int]bool{}
	for _, p := range all {
		cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.PID))
		traces := strings.Join(p.Args, " ") + string(procFile(p.PID, "environ")) + cwd + "/"
		owned[p.PID] = p.PID != os.Getpid() && strings.Contains(traces, dir+"/")
	}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if owned[p.Parent] && !owned[p.PID] {
				owned[p.PID], grew = true, true
			}
		}
	}
	return slices.DeleteFunc(all, func(p Process) bool { return !owned[p.PID] })
}

// killProcessesOf repeats, since a process may start another before it dies.
func killProcessesOf(dir string) bool {
	killed := map[int]bool{}
	return Poll(Patience, func() bool {
		for _, p := range processesOf(dir) {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
			killed[p.PID] = true
		}
		for pid := range killed {
			if _, live := FindProcess(pid); !live {
				delete(killed, pid)
			}
		}
		return len(killed) == 0 && len(processesOf(dir)) == 0
	})
}

// exitCode follows the shell: 128 plus the signal, for a process that one ended.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
