package transfer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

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
// changes. A job that the target cannot place stays held.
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
	r := &releaser{importer: im, Selection: selection, variables: map[Ref]bool{}}
	report := func(done int, entries []Entry) {
		for _, entry := range entries {
			m.Progress(done, len(refs), entry)
		}
	}
	// Constraints may need the metadata of a node that has joined since the last import.
	entries, err := im.catchUpNodes(ctx)
	if report(0, entries); err != nil {
		return err
	}
	for i, ref := range refs {
		entries, err := r.release(ctx, ref)
		if isFatal(err) {
			return fmt.Errorf("%s: %w", ref, err)
		} else if err != nil {
			entries = []Entry{ref.entry(Refused, "%v", err)}
		}
		report(i+1, entries)
	}
	for _, find := range []func(context.Context) ([]Entry, error){r.planTogether, r.jobsLeftBehind, r.variablesLeftBehind} {
		entries, err := find(ctx)
		if report(len(refs), entries); err != nil {
			return err
		}
	}
	return nil
}

// A releaser is one run of Release.
type releaser struct {
	*importer
	Selection
	// planned are the jobs that a dry run has found room for, each by itself.
	planned []*api.Job
	// variables are those that were brought up to date with a job.
	variables map[Ref]bool
}

func (r *releaser) named() bool { return len(r.IDs) > 0 }

func (r *releaser) release(ctx context.Context, ref Ref) ([]Entry, error) {
	only := func(verdict Verdict, detail string) []Entry { return []Entry{{verdict, ref, detail}} }
	versions, err := r.target.versions(ctx, ref)
	if err != nil {
		return nil, err
	}
	theirs, last := jobState(versions), r.ledger.find(ref)
	released := wasReleased(theirs, last)
	switch {
	case ptr.Deref(theirs).running:
		return r.reportRunning(ctx, ref, theirs)
	case theirs == nil && !released && r.named():
		return only(Refused, "it was purged on the target"), nil
	case theirs == nil && !released:
		return only(Kept, "it was purged on the target"), nil
	}
	var o *object
	if r.source != nil && (released || last.NeverRan) {
		if o, err = readJob(ctx, r.source, ref); err != nil {
			return nil, err
		}
	}
	held, ranAgain := ptr.Deref(o).job, o != nil && o.ranSince(last.Seen)
	// If the source was last seen running, nothing shows which cluster stopped the job last.
	unclear := held != nil && !last.Seen.Stopped && !runsOnce(held)
	if theirs != nil {
		held = versions[0]
	}
	switch {
	case released && !ranAgain && (!unclear || !r.named()):
		return []Entry{r.reportEnded(ref, theirs, unclear)}, r.recordRelease(ctx, ref, ptr.Deref(theirs).tagged, position{})
	case !r.named() && last.NeverRan && !ranAgain:
		return only(Skipped, "it was stopped on the source before the import; name it to start it"), nil
	case !r.named() && runsOnce(held):
		return only(Skipped, "it is a batch job, which would start from the beginning; name it to start it"), nil
	}
	return r.releaseHeld(ctx, ref, held)
}

// reportRunning reports on a job that the target has started already.
func (r *releaser) reportRunning(ctx context.Context, ref Ref, theirs *targetState) ([]Entry, error) {
	entry, job := ref.entry(Unchanged, "it was released before"), theirs.versions[0]
	var seen position
	if r.source != nil {
		old, err := get[api.Job](ctx, r.source.reader, ref.Namespace, jobPath(ref.Name))
		if err != nil {
			return nil, err
		}
		seen = positionOf(old)
	}
	if isLongLived(job) {
		if lacking, err := r.target.plan(ctx, ref.Namespace, job); err != nil {
			return nil, err
		} else if lacking != "" {
			entry = ref.entry(Waiting, "it was released before, but %s", lacking)
		}
	}
	return []Entry{entry}, r.recordRelease(ctx, ref, theirs.tagged, seen)
}

// reportEnded reports on a released job that the target has stopped or deleted, and that is not to start again.
func (r *releaser) reportEnded(ref Ref, theirs *targetState, unclear bool) Entry {
	const stopped = `it was released before, and the target has stopped it since; "nomad job start" starts it`
	switch {
	case unclear:
		return ref.entry(Waiting, "it was released before, and runs in neither cluster now; name it to start it again")
	case theirs == nil:
		return ref.entry(Unchanged, "it was released before, and the target has deleted it since")
	case r.named():
		return ref.entry(Refused, stopped)
	}
	return ref.entry(Kept, stopped)
}

// A readiness says whether a held job can start.
type readiness struct {
	// job is what would start. It is nil if entries say why nothing can.
	job     *api.Job
	entries []Entry
	// waits are the things that must happen first.
	waits []string
	seen  position
}

func (r *releaser) releaseHeld(ctx context.Context, ref Ref, held *api.Job) (_ []Entry, err error) {
	ready := readiness{job: held}
	if r.source != nil {
		if ready, err = r.prepare(ctx, ref, held); ready.job == nil || err != nil {
			return ready.entries, err
		}
	}
	// This is asked even of a job that waits, so that the operator knows before stopping it on the source.
	lacking, err := r.target.plan(ctx, ref.Namespace, ready.job)
	if err != nil {
		return nil, err
	}
	result := func(verdict Verdict, detail string) []Entry {
		return append([]Entry{{verdict, ref, detail}}, ready.entries...)
	}
	if r.dryRun && lacking == "" {
		r.planned = append(r.planned, ready.job)
	}
	switch {
	case lacking != "":
		return result(Waiting, strings.Join(append(ready.waits, lacking), "; and ")), nil
	case len(ready.waits) > 0:
		return result(Waiting, strings.Join(ready.waits, "; and ")+" (the target has room for it)"), nil
	}
	if r.source != nil {
		variables, err := r.copyOwnVariables(ctx, ref)
		if ready.entries = append(ready.entries, variables...); err != nil {
			return nil, err
		}
	}
	if r.dryRun {
		return result(Released, ""), nil
	}
	evalID, tagged, err := r.target.start(ctx, ref)
	if err == nil {
		err = r.recordRelease(ctx, ref, tagged, ready.seen)
	}
	if err == nil {
		lacking, err = r.target.awaitPlacement(ctx, ref.Namespace, evalID)
	}
	if lacking != "" {
		return result(Waiting, "it was started, but "+lacking), err
	}
	return result(Released, ""), err
}

// prepare brings a held job up to date, and finds what it waits for on the source.
func (r *releaser) prepare(ctx context.Context, ref Ref, held *api.Job) (ready readiness, err error) {
	stop := func(verdict Verdict, detail string) (readiness, error) {
		return readiness{entries: []Entry{{verdict, ref, detail}}}, nil
	}
	overlap, im, activity := r.Overlap && isLongLived(held), *r.importer, ""
	// Check activity first: only a job that is read after it has ended is in its final state.
	if !overlap {
		if activity, err = r.source.activity(ctx, ref, held); err != nil {
			return ready, err
		}
	}
	if activity != "" {
		ready.waits, im.dryRun = []string{activity}, true
	}
	o, err := readJob(ctx, r.source, ref)
	switch {
	case err != nil:
		return ready, err
	case ptr.Deref(o).job == nil && activity != "":
		return stop(Waiting, activity)
	case o == nil && runsOnce(held):
		return stop(Refused, `the source no longer has this batch job, which may have finished; "nomad job start" runs it regardless`)
	case o != nil && o.job == nil:
		return stop(Refused, o.notes[0].Detail)
	case o != nil:
		o.resume, ready.seen = true, o.position()
		entries, err := im.copy(ctx, o)
		if err != nil {
			return ready, err
		}
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Ref == ref && e.Verdict.NeedsAttention() }); i >= 0 {
			return stop(entries[i].Verdict, entries[i].Detail)
		}
		if entries[0].Verdict == Kept {
			ready.entries = []Entry{ref.entry(Warning, "it was changed on the target, and that version is the one to start")}
		} else {
			held = o.job
		}
		if activity == "" { // else nothing was written
			ready.entries = append(ready.entries, news(entries[1:])...)
		}
	}
	if claim, err := r.source.volumeInUse(ctx, ref.Namespace, held); err != nil {
		return ready, err
	} else if claim != "" {
		ready.waits = append(ready.waits, claim)
	}
	// A purge takes the job's allocations out of the API while their tasks still run.
	if o == nil && !overlap {
		ready.waits = append(ready.waits,
			"the source no longer has it, so its tasks there may still run, and changes since the import are lost; to start it regardless, use -without-source")
	}
	ready.job = held
	return ready, nil
}

// news leaves out the entries that say that nothing happened.
func news(entries []Entry) []Entry {
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Verdict == Unchanged || e.Verdict == Kept || e.Verdict == Skipped })
}

func isLongLived(job *api.Job) bool {
	return slices.Contains([]string{api.JobTypeService, api.JobTypeSystem}, ptr.Deref(job.Type))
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
func (t *target) start(ctx context.Context, ref Ref) (evalID string, tagged bool, err error) {
	versions, err := t.versions(ctx, ref)
	if len(versions) == 0 {
		return "", false, cmp.Or(err, error(errChangedMeanwhile))
	}
	job := versions[0]
	text, err := t.submission(ctx, ref, job)
	if err != nil {
		return "", false, err
	}
	job.Stop = new(false)
	answer, err := t.register(ctx, ref, job, text, ptr.Deref(job.JobModifyIndex))
	return answer.EvalID, jobState(versions).tagged, err
}
