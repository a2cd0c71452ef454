package exec

import (
	"context"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

// kernelVariable names a Linux image for amd64, such as scripts/guest-kernel fetches.
const kernelVariable = "DROVER_GUEST_KERNEL"

const guestInit = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /etc
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; mount -t tmpfs tmp /tmp
mount -t cgroup2 none /sys/fs/cgroup
printf "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n" >/etc/passwd; printf "root:x:0:\nnogroup:x:65534:\n" >/etc/group
CI=true DROVER_IN_GUEST=1 /test -test.v -test.run 'TestMemoryLimit|TestCgroupV2Settings|TestDeviceCgroup|TestJailedTasksKeepToTheirCores'
echo "rc=$? cgroups=$(ls /sys/fs/cgroup | grep -c drover)"
poweroff -f
`

// inGuest also means that the root is a RAM disk.
func inGuest() bool { return os.Getenv("DROVER_IN_GUEST") != "" }

// TestCgroupV2InGuest runs the tests of limits in an emulated machine without a
// network, because a host's controllers may all be bound to cgroup v1.
func TestCgroupV2InGuest(t *testing.T) {
	kernel := os.Getenv(kernelVariable)
	if kernel == "" {
		keepertest.Unavailable(t, "needs "+kernelVariable+"; see scripts/guest-kernel")
	}
	for _, program := range []string{"qemu-system-x86_64", "busybox", "go"} {
		if _, err := osexec.LookPath(program); err != nil {
			keepertest.Unavailable(t, "needs "+program)
		}
	}
	t.Parallel()
	dir := t.TempDir()
	write(t, dir+"/root/init", guestInit)
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	// Built again, since a binary for the race detector is not static.
	console, err := osexec.CommandContext(ctx, "sh", "-ec", `
		CGO_ENABLED=0 GOARCH=amd64 go test -c -o "$0/root/test" .
		cd "$0/root"; mkdir bin; cp "$(command -v busybox)" bin/; chmod +x init
		find . | busybox cpio -o -H newc >../initrd
		exec qemu-system-x86_64 -accel tcg -smp 2 -m 512 -nic none -nographic -no-reboot -kernel "$1" \
			-initrd ../initrd -append 'console=ttyS0 quiet loglevel=1 panic=-1'`, dir, kernel).CombinedOutput()
	must.NoError(t, err, must.Sprint(string(console)))
	for _, wanted := range []string{"--- PASS: TestMemoryLimit", "--- PASS: TestCgroupV2Settings", "--- PASS: TestDeviceCgroup", "--- PASS: TestJailedTasks", "rc=0 cgroups=0"} {
		must.StrContains(t, string(console), wanted)
	}
}

func TestCgroupV2Settings(t *testing.T) {
	if !inGuest() {
		t.Skip("runs in the guest of TestCgroupV2InGuest")
	}
	d := newDriver(t, Config{NoPivotRoot: true})
	sleeper := drivertest.NewSleeper(t)
	task := newTask(t, "exec "+string(sleeper))
	task.CPU, task.MemoryMB, task.MemoryMaxMB = 1024, 16, 32
	start(t, d, task)
	sleeper.Await(t, 1)

	read := func(path string) string {
		data, err := os.ReadFile(path)
		must.NoError(t, err)
		return strings.TrimSpace(string(data))
	}
	membership := read(fmt.Sprintf("/proc/%d/cgroup", sleeper.PIDs()[0]))
	cgroup := filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(membership, "0::"))
	for file, wanted := range map[string]string{"memory.max": "33554432", "memory.low": "16777216", "memory.swap.max": "0", "cpu.weight": "39"} {
		must.Eq(t, wanted, read(filepath.Join(cgroup, file)), must.Sprint(file))
	}

	var seen strings.Builder
	const script = `cat /proc/self/cgroup; test -e /init && echo "the host's root"; text=1234; while :; do text=$text$text; done`
	code, err := d.Exec(drivertest.Context(t), task.ID, &driver.Command{Args: []string{"sh", "-c", script}, Stdout: &seen})
	must.NoError(t, err)
	must.Eq(t, 137, code)
	must.Eq(t, membership+"\n", seen.String())

	used, err := d.Usage(drivertest.Context(t), task.ID)
	must.NoError(t, err)
	must.Between(t, 1, used.Memory, 32<<20)
	must.Positive(t, used.RSS)
	must.Greater(t, 16<<20, used.PeakMemory)
	must.Positive(t, used.UserTime+used.SystemTime)
}
