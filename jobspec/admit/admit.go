// Package admit turns a submitted job into the spec that a server stores: it fills in defaults, refuses what is
// invalid or unsupported, and warns about what has no effect. It reads no clock and no cluster state.
package admit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit/support"
	"github.com/drover/drover/jobspec/internal/diag"
)

// Options are the server settings that affect admission. Zero values mean upstream's defaults.
type Options struct {
	// Region is given to a job that names none, or that names "global".
	Region string
	// MaxCount bounds the sum of a job's group counts. A negative one lifts the bound.
	DefaultPriority, MaxPriority, MaxCount int
	MemoryOversubscription                 bool
	// FakeDriver is one more driver to admit, with any config. Only tests set it.
	FakeDriver string
}

func (o Options) withDefaults() Options {
	o.Region = cmp.Or(o.Region, api.GlobalRegion)
	o.DefaultPriority = cmp.Or(o.DefaultPriority, 50)
	o.MaxPriority = cmp.Or(o.MaxPriority, 100)
	o.MaxCount = cmp.Or(o.MaxCount, 50_000)
	return o
}

// Result is an admitted job.
type Result struct {
	// Spec shares no memory with the submitted job, but its parts may share memory with each other: copy it
	// before changing it. Admitting it again gives an equal Spec.
	//
	// No list or map in it holds a nil pointer, and these pointers are never nil:
	//   - job: Region, Namespace, ID, Name, Type, Priority, AllAtOnce, NodePool, Stop, ParentID (empty)
	//   - group: Name, Count, RestartPolicy and EphemeralDisk with all their fields
	//   - task: KillTimeout, RestartPolicy with all its fields, LogConfig with MaxFiles, MaxFileSizeMB and
	//     Disabled, Resources with CPU, Cores, MemoryMB and MemoryMaxMB
	//   - every pointer in a ReschedulePolicy, UpdateStrategy, MigrateStrategy, DisconnectStrategy,
	//     PeriodicConfig, Affinity, Spread or group ScalingPolicy that is itself present
	//
	// Every port has a HostNetwork, "default" unless set. A group's ShutdownDelay is nil when it is zero.
	//
	// Only a group's Update, ReschedulePolicy and Migrate count. The job's Reschedule and Migrate are nil, and
	// its Update keeps just Stagger and MaxParallel, for display.
	//
	// What the server sets is nil or zero: Status, StatusDescription, Stable, Version, SubmitTime, the indexes,
	// VersionTag, NomadTokenID, Dispatched, Payload, and the IDs and indexes of scaling policies.
	Spec     *api.Job
	Warnings []string
}

// Refusal is the error for a job that cannot be admitted. Each problem names its group, task and field.
type Refusal struct {
	Problems []string
	Warnings []string
}

// Error lists the problems in upstream's layout.
func (r *Refusal) Error() string {
	return counted(len(r.Problems), "error") + " occurred:\n\t* " + strings.Join(r.Problems, "\n\t* ")
}

// Job admits a submitted job, which it leaves unchanged. The error is always a *Refusal.
func Job(submitted *api.Job, opts Options) (*Result, error) {
	spec, err := copyWithinLimits(submitted)
	if err != nil {
		return nil, &Refusal{Problems: []string{err.Error()}}
	}
	opts = opts.withDefaults()
	found := new(diag.Report)
	job := found.Scope("job")

	prune(spec)
	support.Check(job, spec, opts.FakeDriver)
	if err := completeWithinLimit(spec, opts); err != nil {
		return nil, &Refusal{Problems: []string{err.Error()}}
	}
	checkJob(job, spec, opts)
	runGroupChecks(job, spec)
	// Defaults make a job larger, and a stored job must stay admissible.
	if _, err := encodeWithinLimit(spec); err != nil {
		found.AddProblem(err.Error())
	}

	if problems := found.Problems(); len(problems) > 0 {
		return nil, &Refusal{Problems: problems, Warnings: found.Warnings()}
	}
	return &Result{Spec: spec, Warnings: found.Warnings()}, nil
}

// FormatWarnings lays warnings out for the Warnings field of an HTTP response, as upstream does.
func FormatWarnings(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return counted(len(warnings), "warning") + ":\n\n* " + strings.Join(warnings, "\n* ")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
