package runner

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// A node that is down stays down, and its successors should not wait long for it.
const (
	fetchAttempts = 4
	fetchPause    = time.Second
)

// FetchDisk returns what ExportDisk writes on the node of an allocation.
type FetchDisk func(ctx context.Context, allocID string) (io.ReadCloser, error)

// KeepsDisk reports whether the allocation's data is meant for its successor.
func KeepsDisk(alloc *model.Allocation) bool {
	disk := alloc.TaskGroup().EphemeralDisk
	return *disk.Sticky || *disk.Migrate
}

// InheritsDisk reports whether the allocation takes over its predecessor's data.
func InheritsDisk(alloc *model.Allocation) bool { return alloc.Previous != "" && KeepsDisk(alloc) }

// ExportDisk writes the data that a successor on another node takes over.
func (r *Runner) ExportDisk(out io.Writer) error {
	summary := r.Summary()
	if summary.ReleasedAt.IsZero() {
		return model.Conflict.Errorf("allocation %s has not ended, so its data may still change", model.ShortID(r.id))
	}
	return r.Dir().Export(out, taskNames(summary.Alloc))
}

// incoming is where a disk from another node is kept until it is whole.
func (r *Runner) incoming() allocdir.Dir { return allocdir.For(r.node.AllocDir, r.id+".incoming") }

// takeOverDisk is best effort across nodes: without the data, tasks start on an
// empty disk and an event says why.
func (r *Runner) takeOverDisk(ctx context.Context, alloc *model.Allocation) error {
	previous := allocdir.For(r.node.AllocDir, alloc.Previous)
	if _, err := os.Stat(previous.Path()); !errors.Is(err, fs.ErrNotExist) || !*alloc.TaskGroup().EphemeralDisk.Migrate {
		return r.Dir().TakeOver(previous, taskNames(alloc))
	}
	if err := r.fetchWithRetries(ctx, alloc.Previous); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		r.change(func() {
			r.state.NoteSetup(r.input.Now, "Starting with an empty disk: cannot migrate that of allocation "+model.ShortID(alloc.Previous)+": "+err.Error())
		})
		return r.incoming().Remove()
	}
	return errors.Join(r.Dir().TakeOver(r.incoming(), taskNames(alloc)), r.incoming().Remove())
}

func (r *Runner) dropIncoming(context.Context, *model.Allocation) error { return r.incoming().Remove() }

func (r *Runner) fetchWithRetries(ctx context.Context, allocID string) error {
	for attempt := 1; ; attempt++ {
		archive, err := r.node.FetchDisk(ctx, allocID)
		if err == nil {
			err = r.incoming().Import(archive)
			archive.Close()
		}
		if err == nil || attempt == fetchAttempts || model.KindOf(err) == model.NotFound {
			return err
		}
		if !retry.Sleep(ctx, fetchPause) {
			return ctx.Err()
		}
	}
}
