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
func (f allocFiles) incoming() allocdir.Dir { return allocdir.For(f.node.AllocDir, f.id+".incoming") }

// takeOverDisk is best effort across nodes: without the data, tasks start on an
// empty disk and an event says why.
func (f allocFiles) takeOverDisk(ctx context.Context, alloc *model.Allocation) error {
	previous := allocdir.For(f.node.AllocDir, alloc.Previous)
	if _, err := os.Stat(previous.Path()); !errors.Is(err, fs.ErrNotExist) || !*alloc.TaskGroup().EphemeralDisk.Migrate {
		return f.dir.TakeOver(previous, taskNames(alloc))
	}
	if err := f.fetchWithRetries(ctx, alloc.Previous); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		f.noteSetup("Starting with an empty disk: cannot migrate that of allocation " + model.ShortID(alloc.Previous) + ": " + err.Error())
		return f.incoming().Remove()
	}
	return errors.Join(f.dir.TakeOver(f.incoming(), taskNames(alloc)), f.incoming().Remove())
}

func (f allocFiles) dropIncoming(context.Context, *model.Allocation) error {
	return f.incoming().Remove()
}

func (f allocFiles) fetchWithRetries(ctx context.Context, allocID string) error {
	for attempt := 1; ; attempt++ {
		archive, err := f.node.FetchDisk(ctx, allocID)
		if err == nil {
			err = f.incoming().Import(archive)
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
