package program

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/drover/drover/client/internal/blocking"
)

const (
	// slowProbe is how long a probe takes before the task is shown to wait for it.
	slowProbe = time.Second
	// probeTimeout outlasts a file lease, which the kernel breaks after 45 s.
	probeTimeout = 2 * time.Minute
)

// Probe touches something that a start needs and that may be slow, as on a hung mount. A task
// that waits here says why, and stops at once. What a probe finds amiss is left to the start.
type Probe struct {
	// What completes "Waiting for ...".
	What  string
	Touch func(context.Context)
}

// Prepare runs probes in turn, for a driver.Preparer.
func Prepare(ctx context.Context, progress func(string), probes ...Probe) error {
	for _, probe := range probes {
		if err := probe.run(ctx, progress); err != nil {
			return err
		}
	}
	return nil
}

func (p Probe) run(ctx context.Context, progress func(string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("gave up after %s of waiting for %s", probeTimeout, p.What))
	defer cancel()
	done := make(chan struct{})
	quick, cancelQuick := context.WithTimeout(ctx, slowProbe)
	defer cancelQuick()
	if blocking.Run(quick, func() error {
		defer close(done)
		p.Touch(ctx)
		return nil
	}) == nil {
		return nil
	}
	if ctx.Err() == nil {
		progress("Waiting for " + p.What)
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Probe looks up a user.
func (d Users) Probe(name string) Probe {
	return Probe{fmt.Sprintf("the host to look up user %q", name), func(ctx context.Context) { _, _ = d.Find(ctx, name) }}
}

// PathProbe looks at a path of the host, which may be empty.
func PathProbe(path string) Probe {
	return Probe{fmt.Sprintf("the file system of %q to answer", path), func(context.Context) { _, _ = os.Stat(path) }}
}

// CommandProbe closes the file that open returns for a command.
func CommandProbe(command string, open func() (*os.File, error)) Probe {
	return Probe{fmt.Sprintf("command %q to open", command), func(context.Context) {
		if file, err := open(); err == nil {
			file.Close()
		}
	}}
}
