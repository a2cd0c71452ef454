package fence

import (
	"errors"
	"slices"

	"github.com/drover/drover/client/keeper/internal/forkexec"
)

// Fence identifies the processes of one task. It is plain data, which a later keeper reads back from disk.
type Fence struct {
	Cgroups []Cgroup `json:",omitempty"`
	// Cpuset is a v1 cgroup that exists only once Confine has made it.
	Cpuset string `json:",omitempty"`
	// Mark is set when there are no cgroups.
	Mark uint64 `json:",omitempty"`
	// Foreign says that upstream made the Cgroups. The task leaves its OldCpusets for Cpuset.
	Foreign    bool     `json:",omitempty"`
	OldCpusets []string `json:",omitempty"`
}

// Limits are what a task may use. Zero sets nothing.
type Limits struct {
	CPUShares int64
	// Memory is the hard limit in bytes. Up to MemoryReserve of it is spared
	// when the machine runs short.
	Memory        int64
	MemoryReserve int64
}

// Limit sets or changes the limits of a fence that has been built.
func (f Fence) Limit(limits Limits) error {
	for _, c := range f.Cgroups {
		if err := c.limit(limits); err != nil {
			return err
		}
	}
	return nil
}

// Enter makes the next child of the calling thread, forked with command, start inside the fence. The thread must be
// locked, must not be the main one, and must call leave after the fork, also when Enter failed.
func (f Fence) Enter(command *forkexec.Command) (leave func() error, err error) {
	var undos []func() error
	leave = func() (err error) {
		for _, undo := range undos {
			err = errors.Join(err, undo())
		}
		return err
	}
	if f.Mark != 0 {
		undos = append(undos, setMark(f.Mark))
	}
	for _, c := range f.withCpuset() {
		undo, err := c.enter(command)
		if err != nil {
			return leave, err
		}
		undos = append(undos, undo)
	}
	return leave, nil
}

// Join moves the calling process inside the fence for good. It is slower than Enter.
func (f Fence) Join() error {
	if f.Mark != 0 {
		setMark(f.Mark)
	}
	for _, c := range f.Cgroups {
		if err := c.write("cgroup.procs", "0"); err != nil {
			return err
		}
	}
	// This comes last: if Confine makes the cpuset later, it finds the process in the others.
	if all := f.withCpuset(); len(all) > len(f.Cgroups) {
		return all[len(f.Cgroups)].write("cgroup.procs", "0")
	}
	return nil
}

// Clear kills the processes in the fence, and removes its cgroups if there were none. Call it until it
// reports empty. session is the task's session ID, or 0 if that may have been reused.
func (f Fence) Clear(session int) (empty bool, err error) {
	if f.Mark != 0 {
		return clearMarked(f.Mark, session), nil
	}
	all := f.Cgroups
	if f.Cpuset != "" {
		all = append(slices.Clone(all), Cgroup{Path: f.Cpuset})
	}
	for _, path := range f.OldCpusets {
		all = append(slices.Clip(all), Cgroup{Path: path})
	}
	for _, c := range all {
		empty, removeErr := c.clear()
		if !empty {
			return false, nil
		}
		err = errors.Join(err, removeErr)
	}
	return true, err
}

// SawOOMKill reports whether the kernel killed a process inside the fence for
// want of memory.
func (f Fence) SawOOMKill() bool {
	return slices.ContainsFunc(f.Cgroups, Cgroup.sawOOMKill)
}

// Thaw undoes the freeze of a Clear that was cut short.
func (f Fence) Thaw() {
	for _, c := range f.Cgroups {
		c.setFreezer(thawed)
	}
}
