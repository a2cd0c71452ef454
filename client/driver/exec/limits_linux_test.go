package exec

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestTaskThatIsNotRootStaysItsUser(t *testing.T) {
	host := openDir(t)
	d := newDriver(t, Config{ChrootEnv: withSystem(host, "/host")})
	must.NoError(t, os.WriteFile(host+"/closed", []byte("#!/bin/sh\necho ran"), 0o700))
	must.Eq(t, "0000000000000400 0000000000000400", inTaskAndBeside(t, d, newTask(t, ""), "cat /host/closed; "+showCaps))
	must.ErrorContains(t, refusal(t, d, newTask(t, "", "command", "/host/closed")), `cap_add = ["dac_override"]`)
	must.Eq(t, "ran", output(t, d, newTask(t, "", "command", "/host/closed", "cap_add", []any{"dac_override"})))
}

func TestSeccomp(t *testing.T) {
	for off, wanted := range map[bool]string{false: "no", true: "yes"} {
		t.Run(fmt.Sprint(off), func(t *testing.T) {
			d := newDriver(t, Config{NoSeccomp: off})
			must.Eq(t, wanted, inTaskAndBeside(t, d, withProbe(t, newTask(t, "")), "/probe probe keyctl"))
		})
	}
}

// A browser's sandbox does this. Whether an ordinary user may is the host's choice.
func TestSeccompLeavesUserNamespacesAlone(t *testing.T) {
	d := newDriver(t, Config{})
	unfiltered, err := New(d.Client, Config{NoSeccomp: true})
	must.NoError(t, err)
	const script = "/probe probe sandbox"
	must.Eq(t, output(t, unfiltered, withProbe(t, newTask(t, script))), output(t, d, withProbe(t, newTask(t, script))))
}

func TestDeviceCgroup(t *testing.T) {
	keepertest.NeedCgroups(t)
	d, host := newDriver(t, Config{NoPivotRoot: inGuest(), AllowCaps: []string{"all"}}), t.TempDir()
	mountTmpfs(t, host, unix.MS_PRIVATE)
	// Nothing is behind these numbers, which are set aside for local use, so an open that is let through fails with ENXIO.
	must.NoError(t, unix.Mknod(host+"/given", unix.S_IFCHR|0o666, int(unix.Mkdev(60, 1))))
	task := newTask(t, "", "cap_add", []any{"sys_admin"})
	task.User, task.Mounts = "root", []driver.Mount{{HostPath: host + "/given", TaskPath: "/given"}}
	const script = `mkdir -p /own; mount -t tmpfs own /own; cd /own; mknod zero c 1 5; mknod same c 60 1; mknod other c 60 2; mknod block b 60 1
		head -c1 zero | wc -c; for node in /given same other block; do cat $node 2>&1 | grep -c 'not permitted'; done`
	must.Eq(t, "1 0 0 1 1", inTaskAndBeside(t, d, task, script))
}

func TestDeviceRulesOfAVolumeOfDev(t *testing.T) {
	task, standard := &driver.Task{}, len(new(Driver).deviceRules(&driver.Task{}, 0))
	task.Mounts = []driver.Mount{{HostPath: "/dev"}}
	allowing := func(patterns ...string) *Driver { return &Driver{config: Config{AllowDevices: patterns}} }
	must.Len(t, standard, allowing().deviceRules(task, 0))
	must.Len(t, standard+1, allowing("/dev/nul[l]").deviceRules(task, 0))
	must.Nil(t, allowing("all").deviceRules(task, 0))
	must.Nil(t, allowing().deviceRules(task, 1<<unix.CAP_SYS_ADMIN))
}

func TestJailedTasksKeepToTheirCores(t *testing.T) {
	keepertest.NeedCgroups(t)
	cores := keepertest.TwoCores(t)
	d := newDriver(t, Config{NoPivotRoot: inGuest()})
	// In a cpuset, asking for every core changes nothing.
	script := fmt.Sprintf("taskset -p %x $$ >/dev/null; grep -h Cpus_allowed_list /proc/1/status /proc/$$/status | cut -f2; head -c1 /dev/zero | wc -c", uint64(1)<<min(runtime.NumCPU(), 63)-1)
	shared, reserving := newTask(t, "exec sleep 300"), newTask(t, "exec sleep 300")
	start(t, d, shared)
	d.CorePool().Set(driver.SharedCores{Cores: cores[:1], Limited: true})
	reserving.Cores = cores[1:]
	start(t, d, reserving)
	must.Eq(t, fmt.Sprint(cores[0], cores[0], 1), beside(t, d, shared, script))
	must.Eq(t, fmt.Sprint(cores[1], cores[1], 1), beside(t, d, reserving, script))

	must.NoError(t, d.Destroy(drivertest.Context(t), reserving.ID))
	d.CorePool().Set(driver.SharedCores{Cores: cores[1:], Limited: true})
	must.NoError(t, d.CorePool().Move(drivertest.Context(t)))
	must.Eq(t, fmt.Sprint(cores[1], cores[1], 1), beside(t, d, shared, script))
}
