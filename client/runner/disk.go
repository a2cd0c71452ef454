package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	// fetchPatience outlasts an election, or a restart of the other node's agent. A node
	// that the servers know to be down gets only downPatience.
	fetchPatience = time.Minute
	downPatience  = 3 * time.Second
	fetchPause    = time.Second
	// fetchStall is how long a transfer may bring nothing.
	fetchStall = 30 * time.Second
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
	heir := *r.Summary().Alloc
	heir.ID, heir.Previous = "", r.id
	all := r.node.Allocs()
	sources := FindDiskSources(all, &heir)
	for _, id := range sources.All() {
		if source, local := all[id]; local && source.ReleasedAt.IsZero() {
			return model.Conflict.Errorf("allocation %s has not ended, so its data may still change", model.ShortID(id))
		}
	}
	if holder, found := r.node.diskHolder(sources, taskNames(&heir)); found {
		return holder.Export(out, taskNames(&heir))
	}
	if _, local := all[sources.origin]; local || !*heir.TaskGroup().EphemeralDisk.Migrate {
		return model.NotFound.Errorf("the node of allocation %s does not have its data", model.ShortID(r.id))
	}
	// It was stopped before its own fetch was done. The copy ends with a stall, or when out is closed.
	return r.node.fetchDisk(context.Background(), sources.origin, func(archive io.Reader) error {
		_, err := io.Copy(out, archive)
		return err
	})
}

// incoming is where a disk from another node is kept until it is whole.
func (f allocFiles) incoming() allocdir.Dir { return allocdir.For(f.node.AllocDir, f.id+".incoming") }

// takeOverDisk is best effort: without the data, tasks start on an empty disk and an event says why.
func (f allocFiles) takeOverDisk(ctx context.Context, alloc *model.Allocation) error {
	sources, err := f.awaitSources(ctx, alloc)
	if err != nil {
		return err
	}
	tasks := taskNames(alloc)
	holder, found := f.node.diskHolder(sources, tasks)
	problem := "it ran on another node, or its directory is gone"
	if isRemote := !allocdir.For(f.node.AllocDir, sources.origin).Exists(); isRemote && len(sources.abandoned) == 0 && *alloc.TaskGroup().EphemeralDisk.Migrate {
		err := f.fetchWithRetries(ctx, sources.origin)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			return errors.Join(f.dir.TakeOver(f.incoming(), tasks), f.incoming().Remove())
		}
		problem = "it cannot be migrated: " + err.Error()
	} else if !isRemote {
		problem = "its data is no longer in its directory"
	}
	if !found {
		// An agent that died may have moved the data already.
		if !f.dir.HasData(tasks) {
			f.noteSetup(fmt.Sprintf("Starting with an empty disk, without that of allocation %s: %s", model.ShortID(sources.origin), problem))
		}
		return f.incoming().Remove()
	}
	if id := filepath.Base(holder.Path()); id != alloc.Previous {
		f.noteSetup(fmt.Sprintf("Taking over the disk of allocation %s, the last on this node to have it", model.ShortID(id)))
	}
	return errors.Join(f.dir.TakeOver(holder, tasks), f.incoming().Remove())
}

// awaitSources waits for abandoned allocations to stop, which the servers know nothing of.
func (f allocFiles) awaitSources(ctx context.Context, alloc *model.Allocation) (DiskSources, error) {
	sources := FindDiskSources(f.node.Allocs(), alloc)
	for _, id := range sources.abandoned {
		if holder := f.node.claims.holderOf(diskOf(id)); holder != nil {
			f.runner.WaitFor("", fmt.Sprintf("allocation %s, which has its disk, to be released", model.ShortID(id)))
			select {
			case <-holder.Done():
			case <-ctx.Done():
			}
		}
	}
	return sources, ctx.Err()
}

func (f allocFiles) noteSetup(text string) { f.runner.Note("", api.TaskSetup, text) }

func (f allocFiles) dropIncoming(context.Context, *model.Allocation) error {
	return f.incoming().Remove()
}

func (f allocFiles) fetchWithRetries(ctx context.Context, allocID string) error {
	var firstFailure time.Time
	for {
		err := f.node.fetchDisk(ctx, allocID, f.incoming().Import)
		// The data is safe on a node that waits for its swap, however long that takes.
		if firstFailure.IsZero() || err != nil && strings.Contains(err.Error(), model.NotSwapped) {
			firstFailure = time.Now()
		}
		if err == nil || model.KindOf(err) == model.NotFound || time.Since(firstFailure) >= f.patience() {
			return err
		}
		f.runner.WaitFor("", fmt.Sprintf("the disk of allocation %s: %v", model.ShortID(allocID), err))
		if !retry.Sleep(ctx, fetchPause) {
			return ctx.Err()
		}
	}
}

func (f allocFiles) patience() time.Duration {
	f.runner.mu.Lock()
	defer f.runner.mu.Unlock()
	if f.runner.previousGone {
		return downPatience
	}
	return fetchPatience
}

func (n *Node) fetchDisk(ctx context.Context, allocID string, consume func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(fetchStall, func() { cancel(fmt.Errorf("nothing arrived for %s", fetchStall)) })
	defer stall.Stop()
	archive, err := n.FetchDisk(ctx, allocID)
	if err == nil {
		defer archive.Close()
		err = consume(watchedReader{archive, stall})
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// watchedReader has its timer run only while it waits for bytes.
type watchedReader struct {
	io.Reader
	stall *time.Timer
}

func (w watchedReader) Read(buffer []byte) (int, error) {
	w.stall.Reset(fetchStall)
	defer w.stall.Stop()
	return w.Reader.Read(buffer)
}
