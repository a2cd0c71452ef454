package consensus

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// fsm applies raft's log to the store. Raft calls it from one goroutine.
type fsm struct {
	store  *state.Store
	logger hclog.Logger
	fatal  chan error
	// upgraded is signalled when an entry has raised the cluster version.
	upgraded chan struct{}
	// sealed, if set, is called when the last plain secrets have left the state.
	sealed func()
	// halted is set by an entry or snapshot that cannot be read. Going on without it would
	// make this server's state differ from the others'.
	halted error
}

type applied struct {
	outcome model.Outcome
	err     error
}

func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	results := make([]any, len(entries))
	for i, entry := range entries {
		if entry.Type == raft.LogCommand {
			results[i] = f.Apply(entry)
		}
	}
	return results
}

func (f *fsm) Apply(entry *raft.Log) any {
	if f.halted != nil {
		return applied{err: f.halted}
	}
	stamp, cmd, err := model.DecodeCommand(entry.Data)
	if err != nil {
		return applied{err: f.halt(fmt.Errorf("cannot apply raft entry %d: %w", entry.Index, err))}
	}
	raise, raised := cmd.(*model.SetClusterVersion)
	if raised && raise.Version > model.LatestVersion {
		// Every later entry might be readable, and yet mean something else.
		return applied{err: f.halt(fmt.Errorf("raft entry %d raises the cluster version to %d; it was written by a newer Drover, so upgrade this server", entry.Index, raise.Version))}
	}
	defer f.watchSealing()()
	outcome, err := f.apply(entry.Index, stamp, cmd)
	if raised {
		select {
		case f.upgraded <- struct{}{}:
		default:
		}
	}
	return applied{outcome, err}
}

// apply makes a panic the entry's error. The store is deterministic and undoes an unfinished
// write, so the servers stay alike; a crash would recur on each of them at every start.
func (f *fsm) apply(index uint64, stamp model.Stamp, cmd model.Command) (_ model.Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			f.logger.Error("a raft entry panicked", "index", index, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error in raft entry %d; see the server's log", index)
		}
	}()
	return f.store.Apply(index, stamp, cmd)
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{f.store.View()}, f.halted
}

func (f *fsm) Restore(in io.ReadCloser) error {
	defer in.Close()
	if f.halted != nil {
		return f.halted
	}
	defer f.watchSealing()()
	// Raft has checked the file's own sum, so trying again would not help.
	if err := f.store.Restore(in); err != nil {
		return f.halt(err)
	}
	return nil
}

func (f *fsm) halt(cause error) error {
	f.halted = cause
	reportFatal(f.fatal, cause)
	return cause
}

// reportFatal keeps the first cause, of which later ones are likely effects.
func reportFatal(fatal chan<- error, cause error) {
	select {
	case fatal <- cause:
	default:
	}
}

type snapshot struct{ view *state.View }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.view.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
