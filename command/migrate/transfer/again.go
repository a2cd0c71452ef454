package transfer

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/model"
)

// A position is a point in the history of the source's job. The zero value is an unknown one.
type position struct {
	Created uint64 `json:"c"`
	Version uint64 `json:"v,omitempty"`
	Stopped bool   `json:"s,omitempty"`
}

func positionOf(job *api.Job) position {
	if job == nil {
		return position{}
	}
	return position{ptr.Deref(job.CreateIndex), ptr.Deref(job.Version), !isStarted(job)}
}

func (o *object) position() position {
	p := positionOf(o.job)
	p.Stopped = o.stopped
	return p
}

// ranSince reports whether the source runs the job, or has started it anew since it was at p.
func (o *object) ranSince(p position) bool {
	if o.job == nil || o.stopped && p.Created == 0 {
		return false
	}
	if !o.stopped || o.position().Created != p.Created {
		return true
	}
	stopped := p.Stopped
	for _, version := range slices.Backward(o.history) {
		if ptr.Deref(version.Version) > p.Version {
			if stopped && isStarted(version) {
				return true
			}
			stopped = !isStarted(version)
		}
	}
	return false
}

// wasReleased reports whether the target has started a job, by whatever means, since it was last held.
func wasReleased(theirs *targetState, last *record) bool {
	return ptr.Deref(last).Released || ptr.Deref(theirs).startedAt > ptr.Deref(last).HeldAt
}

// holdAgain takes a released job that has gone back to the source as if it had never been
// started. The target has stopped it, or has it no more. The ledger is written last, so that
// an interrupted call is made again.
func (im *importer) holdAgain(ctx context.Context, o *object, theirs *targetState, last record) ([]Entry, error) {
	const why = "held again, as it has gone back to the source"
	if o.excluded {
		return o.notes, nil
	}
	entry, write, edited := o.entry(Created, why), o.write, false
	if theirs != nil {
		entry.Verdict = Updated
		own := model.Copy(theirs.versions[0])
		restoreScaling(own, withoutCopies(theirs.versions))
		digest := jobDigest(own)
		if edited = digest != last.Digest && digest != o.digest; edited && o.digest != last.Digest {
			return []Entry{o.entry(Conflict, "it has gone back to the source, and was changed on both clusters; purge it on the target to take the source's")}, nil
		} else if edited {
			entry = o.entry(Kept, "%s; it has the changes that were made on the target", why)
			write = func(ctx context.Context, t *target, over *targetState) (uint64, error) {
				text, err := t.submission(ctx, o.Ref, own)
				if err != nil {
					return 0, err
				}
				answer, err := t.register(ctx, o.Ref, own, text, over.index)
				return answer.JobModifyIndex, err
			}
		}
	}
	if im.dryRun {
		return append([]Entry{entry}, o.notes...), nil
	}
	index := ptr.Deref(theirs).index
	if !ptr.Deref(theirs).same {
		var err error
		if index, err = write(ctx, im.target, theirs); err != nil {
			return nil, err
		}
	}
	// A version has one tag, and the operator's own keeps the job just as well.
	if !ptr.Deref(theirs).tagged && (theirs == nil || index != theirs.index || theirs.versions[0].VersionTag == nil) {
		if err := im.target.setHold(ctx, o.Ref, true); err != nil {
			return nil, err
		}
	}
	held := record{Digest: o.digest, Index: index, Seen: o.position(), HeldAt: index}
	if edited {
		held.Index = 0 // the two sides do not agree
	}
	return append([]Entry{entry}, o.notes...), im.ledger.save(ctx, o.Ref, held)
}
