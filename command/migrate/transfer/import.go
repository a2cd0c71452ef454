package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"
)

// A Migration copies one cluster to another.
type Migration struct {
	Source, Target *api.Client
	// DryRun changes nothing, and reports what would be done.
	DryRun   bool
	Progress Progress
}

type importer struct {
	source *source // nil in a release that does without it
	target *target
	ledger *ledger
	dryRun bool
	// unmet are the objects that the target lacks, or has in a version that others must not refer to.
	unmet map[Ref]bool
	// copiedTags are the version tags that earlier runs have copied.
	copiedTags []Ref
}

func (m *Migration) connect(ctx context.Context) (im *importer, err error) {
	im = &importer{dryRun: m.DryRun, unmet: map[Ref]bool{}}
	if im.target, err = newTarget(ctx, m.Target); err != nil {
		return nil, err
	}
	if m.Source != nil {
		im.source = &source{validate: im.target.validate}
		if im.source.reader, err = newReader(ctx, "source", m.Source); err != nil {
			return nil, err
		}
	}
	if err := im.target.checkPair(im.source); err != nil {
		return nil, err
	}
	if im.ledger, err = loadLedger(ctx, im.target); err != nil || im.source == nil {
		return im, err
	}
	im.copiedTags = sorted(im.ledger.refs(kindTag))
	return im, im.ledger.checkOrigin(im.source)
}

// Import copies what the target lacks, and what has changed on the source alone.
// It starts no job and deletes nothing. After an error it can be called again.
func (m *Migration) Import(ctx context.Context) error {
	im, err := m.connect(ctx)
	if err != nil {
		return err
	}
	all, err := im.source.inventory(ctx)
	if err == nil && !m.DryRun {
		err = im.ledger.begin(ctx, im.source)
	}
	if err != nil {
		return err
	}
	seen := map[Ref]bool{}
	for i, item := range all {
		o, err := im.source.fetch(ctx, item)
		var entries []Entry
		if o != nil && err == nil {
			seen[o.Ref] = true
			entries, err = im.copy(ctx, o)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		for _, entry := range entries {
			m.Progress(i+1, len(all), entry)
		}
	}
	if from, to := im.source.region, im.target.region; from != to {
		im.source.note(Ref{Kind: "region", Name: from}, Warning, "the jobs are put in the target's region, %q; it refuses job files that name the old one", to)
	}
	nodes, err := im.copyNodes(ctx)
	var gone []Entry
	if err == nil {
		gone, err = im.findGone(ctx, seen)
	}
	for _, entry := range slices.Concat(nodes, im.source.notes, gone) {
		m.Progress(len(all), len(all), entry)
	}
	return err
}

// copy brings one object up to date. It returns only errors that end the run.
func (im *importer) copy(ctx context.Context, o *object) ([]Entry, error) {
	entries, err := im.reconcile(ctx, o)
	if isFatal(err) {
		return nil, err
	} else if err != nil {
		entries = []Entry{o.entry(Refused, "%v", err)}
	}
	if verdict := entries[0].Verdict; verdict == Waiting || slices.ContainsFunc(entries, func(e Entry) bool { return e.Verdict == Refused }) ||
		verdict == Lost && o.excluded {
		im.unmet[o.Ref] = true
	}
	if o.job == nil || entries[0].Verdict.NeedsAttention() {
		return entries, nil
	}
	tags, err := im.copyTags(ctx, o, entries[0].Verdict)
	return append(entries, tags...), err
}

// reconcile compares an object on both sides with its record.
func (im *importer) reconcile(ctx context.Context, o *object) ([]Entry, error) {
	if o.excluded && (o.find == nil || o.notes[len(o.notes)-1].Verdict == Skipped) {
		return o.notes, nil
	}
	theirs, err := o.find(ctx, im.target)
	if err != nil {
		return nil, err
	}
	last := im.ledger.find(o.Ref)
	if o.immutable && theirs != nil {
		o.notes = nil
	}
	result := func(verdict Verdict, detail string) []Entry {
		return append([]Entry{{verdict, o.Ref, detail}}, o.notes...)
	}
	sourceChanged := ptr.Deref(last).Digest != o.digest
	released := wasReleased(theirs, last)
	switch {
	case released && !ptr.Deref(theirs).running && (last != nil || theirs.same) && (o.resume || o.ranSince(ptr.Deref(last).Seen)):
		return im.holdAgain(ctx, o, theirs, ptr.Deref(last))
	case theirs == nil && last != nil:
		return []Entry{o.entry(Kept, "it was deleted on the target")}, nil
	case theirs == nil:
		return im.store(ctx, o, nil, last)
	case released:
		return im.reportReleased(ctx, o, theirs, last)
	case theirs.same || last != nil && !sourceChanged && last.Index == theirs.index:
		return result(Unchanged, im.holdNote(o, last)), im.record(ctx, o, theirs, last)
	case o.immutable:
		return result(Conflict, "the target has other storage under this name"), nil
	case last == nil && o.excluded && !theirs.builtIn:
		return []Entry{o.entry(Kept, "it cannot be copied, and the target has its own")}, nil
	case last == nil && !theirs.builtIn:
		// A token must not get the rights of a different policy or role with the same name.
		im.unmet[o.Ref] = o.Kind == kindPolicy || o.Kind == kindRole
		return result(Conflict, "the target has its own, which differs; make them equal, or delete the target's"), nil
	case last == nil || last.Index == theirs.index:
		return im.store(ctx, o, theirs, last)
	case sourceChanged:
		return result(Conflict, "it was changed on both clusters; the target's stays until you make them equal"), nil
	}
	return result(Kept, "it was changed on the target"), nil
}

func (im *importer) store(ctx context.Context, o *object, over *targetState, last *record) ([]Entry, error) {
	if o.excluded {
		return o.notes, nil
	}
	// A policy that is missing may be the one that denies something.
	if i := slices.IndexFunc(o.needs, func(need Ref) bool { return im.unmet[need] }); i >= 0 {
		return []Entry{o.entry(Waiting, "it needs the %s, which was not copied", o.needs[i])}, nil
	}
	if o.ready != nil {
		if lacking, err := o.ready(ctx, im.target); lacking != "" || err != nil {
			return []Entry{{Waiting, o.Ref, lacking}}, err
		}
	}
	entries := []Entry{{Created, o.Ref, im.holdNote(o, last)}}
	if over != nil {
		entries[0].Verdict = Updated
	}
	if im.dryRun {
		return append(entries, o.notes...), nil
	}
	index, err := o.write(ctx, im.target, over)
	if err != nil {
		return nil, err
	}
	return append(entries, o.notes...), im.record(ctx, o, &targetState{index: index, tagged: ptr.Deref(over).tagged}, last)
}

func neverRan(o *object, last *record) bool {
	return o.stopped && (last == nil || last.NeverRan && !o.ranSince(last.Seen))
}

func (im *importer) holdNote(o *object, last *record) string {
	switch {
	case o.job == nil:
		return ""
	case neverRan(o, last):
		return "held until released by name, as it is stopped on the source"
	case runsOnce(o.job):
		return "held until released by name; better let it finish on the source"
	}
	return "held"
}

// record saves in the ledger that both sides agree. It runs after the write, so if an
// import is interrupted between the two, the next finds equal objects and only records
// them.
func (im *importer) record(ctx context.Context, o *object, theirs *targetState, last *record) error {
	if im.dryRun {
		return nil
	}
	if o.job != nil && !theirs.tagged && (theirs.versions == nil || theirs.versions[0].VersionTag == nil) {
		if err := im.target.setHold(ctx, o.Ref, true); err != nil {
			return err
		}
	}
	return im.ledger.save(ctx, o.Ref, record{Digest: o.digest, Index: theirs.index, NeverRan: neverRan(o, last), Seen: o.position(), HeldAt: ptr.Deref(last).HeldAt})
}

// reportReleased reports on a job that has been started on the target, by whatever means.
func (im *importer) reportReleased(ctx context.Context, o *object, theirs *targetState, last *record) ([]Entry, error) {
	entries := []Entry{o.entry(Kept, "it has been started on the target")}
	if last == nil && !theirs.same && !theirs.tagged && !o.excluded {
		entries[0] = o.entry(Conflict, "the target has started its own job of this name, which differs")
	}
	if theirs.running && !o.stopped {
		entries = append(entries, o.entry(Warning, "it runs on both clusters"))
	}
	if ptr.Deref(last).Digest != "" && last.Digest != o.digest && !theirs.same {
		entries = append(entries, o.entry(Warning, "the source has changed it since, and that change is not copied"))
	}
	var seen position
	if theirs.running {
		seen = o.position()
	} else if o.stopped {
		entries = append(entries, o.entry(Warning, "it is stopped on both clusters"))
	}
	if last == nil && !theirs.tagged {
		return entries, nil
	}
	return entries, im.recordRelease(ctx, o.Ref, theirs.tagged, seen)
}

// recordRelease keeps the source's last position, unless it is given one.
func (im *importer) recordRelease(ctx context.Context, ref Ref, tagged bool, seen position) error {
	if im.dryRun {
		return nil
	}
	if tagged {
		if err := im.target.setHold(ctx, ref, false); err != nil {
			return err
		}
	}
	last := ptr.Deref(im.ledger.find(ref))
	return im.ledger.save(ctx, ref, record{Released: true, Digest: last.Digest, Seen: cmp.Or(seen, last.Seen)})
}

// findGone reports the copied objects that the source has since deleted, such as a
// revoked token. It deletes nothing, since cleaning up the old cluster must not affect
// the new one.
func (im *importer) findGone(ctx context.Context, seen map[Ref]bool) (entries []Entry, err error) {
	for _, k := range kinds {
		for _, ref := range sorted(im.ledger.refs(k.name)) {
			if seen[ref] || k.path == nil && k != &jobs {
				continue
			}
			path, entry := k.path, ref.entry(Gone, "it was deleted on the source; delete it on the target too, unless it is still needed")
			if k == &jobs {
				// Upstream garbage collects stopped jobs, so every released job goes in the end.
				if im.ledger.find(ref).Released {
					continue
				}
				path, entry = jobPath, ref.entry(Warning, "the source no longer has it; release it, or purge it on the target")
			}
			if theirs, err := get[struct{}](ctx, im.target.reader, ref.Namespace, path(ref.Name)); err != nil {
				return entries, err
			} else if theirs != nil {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

func sorted(refs []Ref) []Ref {
	slices.SortFunc(refs, func(a, b Ref) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return refs
}
