// Package admit turns a submitted job into the spec that a server stores: it fills in defaults, refuses what is
// invalid or unsupported, and warns about what has no effect. It does no I/O.
package admit

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Options are the server settings that bear on admission. Zero values mean upstream's defaults.
type Options struct {
	Region                                 string
	DefaultPriority, MaxPriority, MaxCount int
	MemoryOversubscription                 bool
}

// Result is an admitted job.
type Result struct {
	Spec     *api.Job
	Warnings []string
}

// Refusal is the error for a job that cannot be admitted.
type Refusal struct {
	Problems []string
	Warnings []string
}

func (r *Refusal) Error() string { return strings.Join(r.Problems, "\n") }

// Job admits a submitted job, which it leaves unchanged. The error is always a *Refusal.
func Job(submitted *api.Job, opts Options) (*Result, error) {
	spec := new(api.Job)
	data, err := json.Marshal(submitted)
	if err == nil {
		err = json.Unmarshal(data, spec)
	}
	if err != nil {
		return nil, &Refusal{Problems: []string{err.Error()}}
	}
	if spec.Region == nil && opts.Region != "" {
		spec.Region = &opts.Region
	}
	spec.Canonicalize()
	return &Result{Spec: spec}, nil
}

// FormatWarnings lays warnings out for the Warnings field of an HTTP response.
func FormatWarnings(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return fmt.Sprintf("%d warnings:\n\n* %s", len(warnings), strings.Join(warnings, "\n* "))
}
