package fence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/keeper/jail"
)

// LimitDevices lets the processes of a fence that is still empty open only these devices. They may make
// a node for any. A host that has no means for it draws a warning: a jail's mounts bar devices too.
func (h *Host) LimitDevices(f Fence, rules []jail.DeviceRule) error {
	if i := slices.IndexFunc(f.Cgroups, func(c Cgroup) bool { return c.has(devices) }); i >= 0 {
		return f.Cgroups[i].listDevices(rules)
	}
	err := errors.New("none is mounted")
	if i := slices.IndexFunc(f.Cgroups, func(c Cgroup) bool { return c.V2 }); i >= 0 {
		err = h.filterDevices(f.Cgroups[i], rules)
	}
	if err != nil {
		h.noDevices.Do(func() { h.warn("no usable device cgroup, so only mount options keep tasks from devices: %v", err) })
	}
	return nil
}

func (c Cgroup) listDevices(rules []jail.DeviceRule) error {
	if err := c.write("devices.deny", "a"); err != nil {
		return err
	}
	lines := []string{"c *:* m", "b *:* m"}
	for _, rule := range rules {
		kind, minor := "c", "*"
		if rule.Block {
			kind = "b"
		}
		if rule.Minor != jail.AnyMinor {
			minor = strconv.Itoa(int(rule.Minor))
		}
		lines = append(lines, fmt.Sprintf("%s %d:%s rw", kind, rule.Major, minor))
	}
	for _, line := range lines {
		// EPERM is for a device that the keeper may not use either.
		if err := c.write("devices.allow", line); err != nil && !errors.Is(err, unix.EPERM) {
			return err
		}
	}
	return nil
}

func (h *Host) filterDevices(c Cgroup, rules []jail.DeviceRule) error {
	// Loading a program is slow, and most tasks have the same.
	program, err := h.standardFilter()
	if !slices.Equal(rules, jail.StandardDevices()) {
		if program, err = loadDeviceFilter(rules); err == nil {
			defer unix.Close(program)
		}
	}
	if err != nil {
		return err
	}
	dir, err := unix.Open(c.Path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: c.Path, Err: err}
	}
	defer unix.Close(dir)
	attach := struct{ target, program, kind, flags uint32 }{uint32(dir), uint32(program), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI}
	if _, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_ATTACH, uintptr(unsafe.Pointer(&attach)), unsafe.Sizeof(attach)); errno != 0 {
		return os.NewSyscallError("attaching a BPF program", errno)
	}
	return nil
}

// instruction is one of eBPF.
type instruction struct {
	code, registers uint8
	offset          int16
	value           int32
}

// deviceFilter is given a struct bpf_cgroup_dev_ctx, and returns 1 to allow the access.
func deviceFilter(rules []jail.DeviceRule) []instruction {
	const result, context, kind, access, major, minor = 0, 1, 2, 3, 4, 5
	op := func(code, to, from uint8, offset int, value int32) instruction {
		if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
			to, from = from, to
		}
		return instruction{code, to | from<<4, int16(offset), value}
	}
	load := func(to uint8, offset int) instruction {
		return op(unix.BPF_LDX|unix.BPF_MEM|unix.BPF_W, to, context, offset, 0)
	}
	var program []instruction
	allowIf := func(tests ...[2]int32) {
		for i, test := range tests {
			program = append(program, op(unix.BPF_JMP|unix.BPF_JNE, uint8(test[0]), 0, len(tests)-i+1, test[1]))
		}
		program = append(program, op(unix.BPF_ALU64|unix.BPF_MOV, result, 0, 0, 1), op(unix.BPF_JMP|unix.BPF_EXIT, 0, 0, 0, 0))
	}
	program = append(program,
		load(kind, 0), op(unix.BPF_ALU|unix.BPF_AND, kind, 0, 0, 0xffff),
		load(access, 0), op(unix.BPF_ALU|unix.BPF_RSH, access, 0, 0, 16),
		load(major, 4), load(minor, 8))
	allowIf([2]int32{access, unix.BPF_DEVCG_ACC_MKNOD})
	for _, rule := range rules {
		tests := [][2]int32{{kind, unix.BPF_DEVCG_DEV_CHAR}, {major, rule.Major}, {minor, rule.Minor}}
		if rule.Block {
			tests[0][1] = unix.BPF_DEVCG_DEV_BLOCK
		}
		if rule.Minor == jail.AnyMinor {
			tests = tests[:2]
		}
		allowIf(tests...)
	}
	return append(program, op(unix.BPF_ALU64|unix.BPF_MOV, result, 0, 0, 0), op(unix.BPF_JMP|unix.BPF_EXIT, 0, 0, 0, 0))
}

func loadDeviceFilter(rules []jail.DeviceRule) (fd int, err error) {
	program, license := deviceFilter(rules), new(byte)
	// The kernel takes their addresses as numbers.
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(&program[0])
	pinned.Pin(license)
	load := struct {
		kind, count           uint32
		instructions, license uint64
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), uint64(uintptr(unsafe.Pointer(&program[0]))), uint64(uintptr(unsafe.Pointer(license)))}
	for {
		loaded, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD, uintptr(unsafe.Pointer(&load)), unsafe.Sizeof(load))
		if errno == 0 {
			return int(loaded), nil
		} else if errno != unix.EAGAIN { // A signal has interrupted the verifier.
			return 0, os.NewSyscallError("loading a BPF program", errno)
		}
	}
}
