package harness

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// refusalFD is where the sandbox's init says why it could not set up.
const refusalFD = 3

// runSandbox runs this program again as PID 1 of new namespaces. When that
// process ends, the kernel ends every process and mount in them. A refusal
// means that the machine does not allow this, and that nothing ran.
func runSandbox(root string) (code int, refusal, err error) {
	runtime.LockOSThread() // Pdeathsig follows the thread that forked
	defer runtime.UnlockOSThread()

	reasons, report, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer reasons.Close()

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(interrupts)

	cmd := again(stageInit)
	cmd.Env = append(cmd.Env, rootEnv+"="+root)
	cmd.ExtraFiles = []*os.File{report}
	cmd.SysProcAttr = namespaces()
	refusal = cmd.Start()
	report.Close()
	if refusal != nil {
		return 0, refusal, nil
	}
	go func() {
		<-interrupts
		_ = cmd.Process.Kill()
	}()

	reason, _ := io.ReadAll(reasons)
	_ = cmd.Wait()
	if len(reason) > 0 {
		refusal = errors.New(string(reason))
	}
	return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), refusal, removeCgroups(filepath.Base(root))
}

func again(stage string) *exec.Cmd {
	return &exec.Cmd{
		Path:   "/proc/self/exe",
		Args:   os.Args,
		Env:    append(os.Environ(), stageEnv+"="+stage),
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	}
}

func namespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		// Keep the user's own IDs: an agent that took itself for root would act like it.
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_SYS_ADMIN}
	}
	return attr
}

// runInit is PID 1: it furnishes the namespaces, starts the body and reaps orphans.
func runInit() int {
	runtime.LockOSThread() // capabilities and the cgroup namespace belong to a thread
	report := os.NewFile(refusalFD, "refusal")
	if err := furnish(); err != nil {
		fmt.Fprint(report, err)
		return 1
	}
	report.Close()

	body := again(stageBody)
	if err := body.Start(); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == body.Process.Pid {
			return exitCode(status)
		}
	}
}

func furnish() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside a sandbox", stageEnv)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	if err := setUpLoopback(); err != nil {
		return fmt.Errorf("setting up loopback: %w", err)
	}
	if os.Geteuid() != 0 {
		return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	}
	if err := enterCgroups(filepath.Base(os.Getenv(rootEnv))); err != nil {
		return fmt.Errorf("making a private cgroup tree: %w", err)
	}
	return hideHostState()
}

// hideHostState covers the places where engines and CNI plugins keep sockets
// and state, so that tests neither reach the host's nor leave any. Mounts are
// then shared, as under systemd, but only within the sandbox.
func hideHostState() error {
	if err := os.MkdirAll("/var/lib/cni", 0o755); err != nil && !errors.Is(err, unix.EROFS) {
		return err
	}
	for _, dir := range []string{"/run", "/var/lib/cni", "/var/lib/containers", "/etc/docker"} {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("covering %s: %w", dir, err)
		}
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

func setUpLoopback() error {
	// With both 127.0.0.1 and ::1, upstream hands out one static port twice.
	err := os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ephemeral := fmt.Appendf(nil, "%d 65535", firstEphemeralPort)
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", ephemeral, 0); err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

func cutOff(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	}
}
