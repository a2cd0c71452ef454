package runner

import (
	"cmp"
	"slices"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/model"
)

// DiskSources are the allocations that may have the data which another inherits. That is not always
// its predecessor, since the servers cannot know whether one that never started had moved the data yet.
type DiskSources struct {
	// abandoned ones ran in the heir's place until a snapshot was restored, so theirs is the latest data.
	abandoned []string
	// origin is the last in the line of predecessors to have run, or the first that is not on this node.
	origin string
	// unstarted ones ended before they ran, and may have taken the origin's data.
	unstarted []string
}

// FindDiskSources looks among all allocations of a node. Each list has the newest first.
func FindDiskSources(all map[string]Summary, heir *model.Allocation) DiskSources {
	sources := DiskSources{origin: originOf(all, heir)}
	for id, other := range all {
		switch {
		case id == heir.ID || !KeepsDisk(other.Alloc):
		case other.Abandoned && SameSlot(other.Alloc, heir):
			// Once another has run since the restore, that one's data is the latest, wherever it is.
			if !slices.Contains(other.Restored, sources.origin) && !slices.Contains(other.Restored, heir.ID) {
				continue
			}
			sources.abandoned = append(sources.abandoned, id)
		case neverRan(other) && originOf(all, other.Alloc) == sources.origin:
			sources.unstarted = append(sources.unstarted, id)
		}
	}
	newestFirst := func(a, b string) int { return cmp.Compare(all[b].Alloc.CreateIndex, all[a].Alloc.CreateIndex) }
	slices.SortFunc(sources.abandoned, newestFirst)
	slices.SortFunc(sources.unstarted, newestFirst)
	return sources
}

// SameSlot reports whether two allocations are the same instance of the same group.
func SameSlot(a, b *model.Allocation) bool {
	return a.JobKey() == b.JobKey() && a.Job.CreateIndex == b.Job.CreateIndex && a.GroupName == b.GroupName && a.Index == b.Index
}

func neverRan(s Summary) bool { return !s.Began && !s.ReleasedAt.IsZero() && InheritsDisk(s.Alloc) }

func originOf(all map[string]Summary, heir *model.Allocation) string {
	origin := heir.Previous
	for range all {
		previous, local := all[origin]
		if !local || !neverRan(previous) {
			break
		}
		origin = previous.Alloc.Previous
	}
	return origin
}

// All returns the sources, the best first.
func (s DiskSources) All() []string {
	return slices.Concat(s.abandoned, []string{s.origin}, s.unstarted)
}

// diskHolder returns the best source that has data, or else the origin if it left an empty disk.
func (n *Node) diskHolder(sources DiskSources, tasks []string) (_ allocdir.Dir, found bool) {
	for _, id := range sources.All() {
		if dir := allocdir.For(n.AllocDir, id); dir.HasData(tasks) {
			return dir, true
		}
	}
	origin := allocdir.For(n.AllocDir, sources.origin)
	return origin, origin.Exists(allocdir.Data)
}
