package transfer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// A Selection says which held jobs to start.
type Selection struct {
	Namespace string // with no IDs, it may be api.AllNamespacesNamespace
	IDs       []string
	// Overlap lets service and system jobs start while the source still runs them.
	Overlap bool
}

// Release starts held jobs: those named, or else all that the source was running. Unless
// Source is nil, it first checks that each has ended on the source, and copies its last
// changes.
func (m *Migration) Release(ctx context.Context, selection Selection) error {
	im, err := m.connect(ctx)
	if err != nil {
		return err
	}
	var refs []Ref
	for _, id := range selection.IDs {
		ref := Ref{kindJob, selection.Namespace, id}
		if im.ledger.find(ref) == nil {
			return fmt.Errorf("no job %q was imported into the namespace %q", id, selection.Namespace)
		}
		refs = append(refs, ref)
	}
	if len(selection.IDs) == 0 {
		refs = slices.DeleteFunc(sorted(im.ledger.refs(kindJob)), func(ref Ref) bool {
			return ref.Namespace != selection.Namespace && selection.Namespace != api.AllNamespacesNamespace
		})
	}
	if len(refs) == 0 {
		return fmt.Errorf("no job was imported into the namespace %q", selection.Namespace)
	}
	for i, ref := range refs {
		entry, err := im.release(ctx, ref, selection)
		if isFatal(err) {
			return fmt.Errorf("%s: %w", ref, err)
		} else if err != nil {
			entry = ref.entry(Refused, "%v", err)
		}
		m.Progress(i+1, len(refs), entry)
	}
	return nil
}

func (im *importer) release(ctx context.Context, ref Ref, selection Selection) (Entry, error) {
	last, named := im.ledger.find(ref), len(selection.IDs) > 0
	if last.Released {
		return ref.entry(Unchanged, "it was released before"), nil
	}
	versions, err := im.target.versions(ctx, ref)
	switch {
	case len(versions) == 0 && named:
		return ref.entry(Refused, "it was purged on the target"), err
	case len(versions) == 0:
		return ref.entry(Kept, "it was purged on the target"), err
	case jobState(versions).started:
		return ref.entry(Unchanged, "it was started before"), im.recordRelease(ctx, ref, jobState(versions).tagged)
	case !named && last.NeverRan:
		return ref.entry(Skipped, "it was stopped on the source before the import; name it to start it"), nil
	case !named && runsOnce(versions[0]):
		return ref.entry(Skipped, "it is a batch job, which would start from the beginning; name it to start it"), nil
	}
	if im.source != nil {
		if obstacle, err := im.prepareRelease(ctx, ref, versions[0], selection.Overlap); obstacle != nil || err != nil {
			return ptr.Deref(obstacle), err
		}
	}
	if im.dryRun {
		return ref.entry(Released, ""), nil
	}
	tagged, err := im.target.start(ctx, ref)
	if err != nil {
		return Entry{}, err
	}
	return ref.entry(Released, ""), im.recordRelease(ctx, ref, tagged)
}

// prepareRelease brings a held job up to date, or says why it cannot start.
func (im *importer) prepareRelease(ctx context.Context, ref Ref, held *api.Job, overlap bool) (*Entry, error) {
	overlap = overlap && slices.Contains([]string{api.JobTypeService, api.JobTypeSystem}, ptr.Deref(held.Type))
	// Check activity first: only a job that is read after it has ended is in its final state.
	if !overlap {
		if activity, err := im.source.activity(ctx, ref, held); activity != "" || err != nil {
			return &Entry{Waiting, ref, activity}, err
		}
	}
	o, err := readJob(ctx, im.source, ref)
	switch {
	case err != nil:
		return nil, err
	case o == nil && runsOnce(held):
		return new(ref.entry(Refused, "the source no longer has this batch job, which may have finished; \"nomad job start\" runs it regardless")), nil
	case o != nil && o.job == nil:
		return new(ref.entry(Refused, "%s", o.notes[0].Detail)), nil
	case o != nil:
		entries, err := im.copy(ctx, o)
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Verdict.NeedsAttention() }); err != nil {
			return nil, err
		} else if i >= 0 {
			return &entries[i], nil
		}
		held = o.job
	}
	if claim, err := im.source.volumeInUse(ctx, ref.Namespace, held); claim != "" || err != nil {
		return &Entry{Waiting, ref, claim}, err
	}
	// A purge takes the job's allocations out of the API while their tasks still run.
	if o == nil && !overlap {
		return new(ref.entry(Waiting, "the source no longer has it, so its tasks there may still run, and changes since the import are lost; to start it regardless, use -without-source")), nil
	}
	return nil, nil
}

// activity says why the job is still active on the source, or "" if it has ended.
func (s *source) activity(ctx context.Context, ref Ref, held *api.Job) (string, error) {
	job, err := get[api.Job](ctx, s.reader, ref.Namespace, jobPath(ref.Name))
	if err != nil {
		return "", err
	}
	if job != nil && isStarted(job) && (!runsOnce(job) || ptr.Deref(job.Status) != model.JobDead) {
		return "it is not stopped on the source", nil
	}
	allocs, err := s.allocations(ctx, ref)
	for _, alloc := range allocs {
		if slices.Contains([]string{api.AllocClientStatusPending, api.AllocClientStatusRunning, api.AllocClientStatusUnknown}, alloc.ClientStatus) {
			return fmt.Sprintf("its allocation %s is still %s on the source", model.ShortID(alloc.ID), alloc.ClientStatus), nil
		}
		if alloc.ClientStatus == api.AllocClientStatusLost && alloc.NextAllocation == "" {
			return fmt.Sprintf("its allocation %s was lost with node %q and may still run; if it does not, use -without-source", model.ShortID(alloc.ID), alloc.NodeName), nil
		}
	}
	if err != nil || !ptr.Deref(ptr.Deref(held.Periodic).ProhibitOverlap) {
		return "", err
	}
	runs, err := list[api.JobListStub](ctx, s.reader, ref.Namespace, "jobs?prefix="+url.QueryEscape(ref.Name+"/"))
	for _, run := range runs {
		if run.ParentID == ref.Name && run.Status != model.JobDead {
			return fmt.Sprintf("it prohibits overlap, and its run %q has not ended on the source", run.ID), nil
		}
	}
	return "", err
}

// volumeInUse names a CSI volume that the job cannot share with its users on the
// source. Neither cluster sees the other's claims.
func (s *source) volumeInUse(ctx context.Context, namespace string, job *api.Job) (string, error) {
	for _, group := range job.TaskGroups {
		for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
			request := group.Volumes[name]
			for i := 0; request.Type == api.CSIVolumeTypeCSI && (i == 0 || request.PerAlloc && i < ptr.Deref(group.Count)); i++ {
				id := model.VolumeSource(request, i)
				volume, err := get[api.CSIVolume](ctx, s.reader, namespace, csiVolumePath(id))
				if err != nil {
					return "", err
				}
				v := ptr.Deref(volume)
				theirs := model.CSIAccess{Mode: v.AccessMode, ReadOnly: len(v.WriteAllocs) == 0}
				if len(v.ReadAllocs)+len(v.WriteAllocs) > 0 && model.AccessOf(request).Excludes(theirs) {
					return fmt.Sprintf("its volume %q is still claimed on the source", id), nil
				}
			}
		}
	}
	return "", nil
}

// start runs the job that the target holds, and reports whether it has holdTag.
func (t *target) start(ctx context.Context, ref Ref) (tagged bool, err error) {
	versions, err := t.versions(ctx, ref)
	if len(versions) == 0 {
		return false, cmp.Or(err, error(errChangedMeanwhile))
	}
	job := versions[0]
	text, err := t.submission(ctx, ref, job)
	if err == nil {
		job.Stop = new(false)
		_, err = t.register(ctx, ref, job, text, ptr.Deref(job.JobModifyIndex))
	}
	return jobState(versions).tagged, err
}
