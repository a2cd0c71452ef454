package transfer

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/model"
)

const kindTag = "version tag"

func tagPath(job, tag string) string { return jobPath(job) + "/versions/" + escape(tag) + "/tag" }

func tagRef(job Ref, tag string) Ref { return Ref{kindTag, job.Namespace, job.Name + "@" + tag} }

func withTag(versions []*api.Job, name string) *api.Job {
	if i := slices.IndexFunc(versions, func(v *api.Job) bool { return ptr.Deref(v.VersionTag).Name == name }); i >= 0 {
		return versions[i]
	}
	return nil
}

// taggedVersions returns those of the source's job, oldest first. Upstream repeats a tag
// on the versions that a later scale or stop makes, and those are left out.
func (o *object) taggedVersions() (tagged []*api.Job) {
	for i, version := range slices.Backward(o.history) {
		if tag := version.VersionTag; tag != nil && tag.Name != holdTag && withTag(tagged, tag.Name) == nil &&
			*tag == *withTag(o.history, tag.Name).VersionTag {
			version = model.Copy(version)
			version.Region = nil
			restoreScaling(version, o.history[i:])
			tagged = append(tagged, version)
		}
	}
	return tagged
}

func tagDigest(version *api.Job) string {
	return digestOf([]string{jobDigest(version), version.VersionTag.Description})
}

// refusalOfTag returns an entry if Drover does not accept a tagged version.
func (s *source) refusalOfTag(ctx context.Context, job Ref, version *api.Job) (*Entry, error) {
	verdicts, err := s.validate(ctx, job, version)
	if i := slices.IndexFunc(verdicts, func(e Entry) bool { return e.Verdict == Refused }); i >= 0 {
		return new(tagRef(job, version.VersionTag.Name).entry(Lost, "Drover refuses version %d: %s", ptr.Deref(version.Version), verdicts[i].Detail)), err
	}
	return nil, err
}

// checkTags says what an import would do with the tags of a job.
func (s *source) checkTags(ctx context.Context, o object) (entries []Entry, err error) {
	for _, version := range o.taggedVersions() {
		entry, err := s.refusalOfTag(ctx, o.Ref, version)
		if err != nil {
			return nil, err
		} else if entry == nil {
			entry = new(tagRef(o.Ref, version.VersionTag.Name).entry(Differs, "A tagged version is copied, and gets a new number (docs/guides/side-by-side.md)"))
		}
		entries = append(entries, *entry)
	}
	return entries, nil
}

// copyTags copies the tagged versions of a job, after the job itself got the verdict.
func (im *importer) copyTags(ctx context.Context, o *object, verdict Verdict) (entries []Entry, err error) {
	tagged := o.taggedVersions()
	dropped := slices.DeleteFunc(slices.Clone(im.copiedTags), func(ref Ref) bool {
		name, ours := strings.CutPrefix(ref.Name, o.Name+"@")
		return !ours || ref.Namespace != o.Namespace || withTag(tagged, name) != nil
	})
	if len(tagged)+len(dropped) == 0 {
		return nil, nil
	}
	theirs, err := im.target.versions(ctx, o.Ref)
	if err != nil || len(theirs) == 0 && verdict != Created {
		return nil, err
	}
	for _, ref := range dropped {
		if withTag(theirs, strings.TrimPrefix(ref.Name, o.Name+"@")) != nil {
			entries = append(entries, ref.entry(Warning, "the source no longer has it; unset it on the target too, unless it is still needed"))
		}
	}
	for _, version := range tagged {
		entry, err := im.copyTag(ctx, o, version)
		if isFatal(err) {
			return nil, err
		} else if err != nil {
			entry = tagRef(o.Ref, version.VersionTag.Name).entry(Lost, "%v", err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (im *importer) copyTag(ctx context.Context, o *object, version *api.Job) (Entry, error) {
	job, tag, digest := o.Ref, *version.VersionTag, tagDigest(version)
	ref, path := tagRef(job, tag.Name), tagPath(job.Name, tag.Name)
	theirs, err := im.target.versions(ctx, job) // each copy renumbers the latest
	if err != nil {
		return Entry{}, err
	}
	// The record's index names the target's job, since one that was made anew has lost its tags.
	copied, last, holder := record{Digest: digest}, ptr.Deref(im.ledger.find(ref)), withTag(theirs, tag.Name)
	if len(theirs) > 0 {
		copied.Index = ptr.Deref(theirs[0].CreateIndex)
	}
	entry := ref.entry(Created, "")
	switch {
	case holder != nil && tagDigest(holder) == digest && im.dryRun:
		return ref.entry(Unchanged, ""), nil
	case holder != nil && tagDigest(holder) == digest:
		return ref.entry(Unchanged, ""), im.ledger.save(ctx, ref, copied)
	case last == copied:
		return ref.entry(Kept, "it was changed on the target"), nil
	case holder != nil && tagDigest(holder) != last.Digest:
		return ref.entry(Conflict, "the target has its own, which differs; unset that to take the source's"), nil
	case holder != nil:
		entry.Verdict = Updated
	}
	if refusal, err := im.source.refusalOfTag(ctx, job, version); refusal != nil || err != nil {
		return ptr.Deref(refusal), err
	}
	// A target that knows no past versions must not tag its version 0 instead.
	request := pastVersion{TagVersionRequest: api.TagVersionRequest{Version: math.MaxUint32, Description: tag.Description}}
	if len(theirs) > 0 && isStarted(theirs[0]) {
		i := slices.IndexFunc(theirs, func(v *api.Job) bool {
			return (v.VersionTag == nil || v == holder) && isStarted(v) && jobDigest(v) == jobDigest(version)
		})
		if i < 0 {
			return ref.entry(Lost, "the job runs on the target, which has no such version and can add one only to a stopped job"), nil
		}
		request.Version = ptr.Deref(theirs[i].Version)
	} else {
		request.Job, request.TaggedTime = version, tag.TaggedTime
		upTo := slices.IndexFunc(o.history, func(v *api.Job) bool { return ptr.Deref(v.Version) == ptr.Deref(version.Version) })
		if request.Submission, err = im.source.sourceText(ctx, job, o.history[upTo:]); err != nil {
			return entry, err
		}
	}
	if im.dryRun {
		return entry, nil
	}
	if holder != nil {
		if err := im.target.delete(ctx, job.Namespace, path); err != nil {
			return entry, err
		}
	}
	if _, err := im.target.put(ctx, job.Namespace, path, request, nil); err != nil {
		return entry, err
	}
	return entry, im.ledger.save(ctx, ref, copied)
}

// A pastVersion asks Drover to store Job in the history under a tag, without running it.
type pastVersion struct {
	api.TagVersionRequest
	Job        *api.Job           `json:",omitempty"`
	Submission *api.JobSubmission `json:",omitempty"`
	TaggedTime int64              `json:",omitempty"`
}
