package template

import (
	"bytes"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
)

const (
	// inheritedDigest equals that of no output and no data.
	inheritedDigest = "upstream"
	// catalogGrace lets nodes that upstream took for lost report their services again.
	catalogGrace = 20 * time.Second
)

// inheritance marks a file that upstream rendered from unknown data. It ends with the first complete draft,
// which leaves the file alone unless the data has changed.
type inheritance struct {
	// LastSeen is a time at which upstream still ran, and LastEvent that of the task's last event.
	LastSeen, LastEvent time.Time
}

// adopt records the templates of each task that upstream has started as rendered.
func adopt(alloc provide.Alloc, from *handover.Alloc) error {
	for _, task := range from.Assigned.TaskGroup().Tasks {
		old := from.Tasks[task.Name]
		if len(task.Templates) == 0 || from.Ended() || old.Start == nil && old.State.StartedAt.IsZero() {
			continue
		}
		inherited := &inheritance{LastSeen: from.LastSeen, LastEvent: old.State.StartedAt}
		for _, event := range old.State.Events {
			inherited.LastEvent = latest(inherited.LastEvent, time.Unix(0, event.Time))
		}
		files := slices.Repeat([]rendering{{Digest: inheritedDigest, Inherited: inherited}}, len(task.Templates))
		if err := alloc.Save(recordKey(task.Name), record{Prepared: true, RanFirstScripts: true, Templates: files}); err != nil {
			return err
		}
	}
	return nil
}

// heir is a session that goes on from the files that upstream rendered.
type heir struct{ *session }

// pursueInherited has each inherited template drafted without the usual wait.
func (s heir) pursueInherited() {
	for _, t := range s.templates {
		if d := t.draft; t.Inherited != nil && !t.final() && (d == nil || d.outdated || d.held && !time.Now().Before(t.heldUntil)) {
			t.markDue()
		}
	}
}

// holdEnd is when the next draft that is held back has to be looked at, or zero.
func (s heir) holdEnd() (end time.Time) {
	for _, t := range s.templates {
		if t.draft != nil && t.draft.held && !t.draft.outdated {
			end = earliest(end, t.heldUntil)
		}
	}
	return end
}

// redraftInherited is redraft for a file that upstream rendered.
func (s heir) redraftInherited(ctx context.Context, t *template, disk files) error {
	written := disk.modified(t.name())
	d, err := s.draft(ctx, t, disk, latest(written, s.alloc.Look().Alloc.CreateTime))
	if err != nil {
		return err
	}
	if len(d.missing) == 0 {
		d.unchanged = s.stillHolds(ctx, t, d, disk, written)
	}
	if len(d.missing) == 0 && !d.unchanged {
		if d, err = s.draft(ctx, t, disk, time.Now()); err != nil {
			return err
		}
		if t.heldUntil.IsZero() && d.calls("nomadService", "nomadServices") {
			t.heldUntil = time.Now().Add(catalogGrace)
		}
		d.held = time.Now().Before(t.heldUntil)
	}
	t.draft = d
	return ctx.Err()
}

func (d *draft) calls(functions ...string) bool {
	for _, q := range d.queries {
		if slices.Contains(functions, q.Func) {
			return true
		}
	}
	return false
}

// stillHolds reports whether upstream's file can have come from the data that a complete draft has read.
// If the file has other dynamic secrets than the draft, it gives the draft their leases.
func (s heir) stillHolds(ctx context.Context, t *template, d *draft, disk files, written time.Time) bool {
	ours, theirs := d.everything(), d.onDisk(t, disk)
	variablesChanged, onlyVariables := s.variablesChanged(d)
	if bytes.Equal(ours, theirs) {
		// Upstream may have stopped in the splay, between writing the file and telling the task.
		d.unannounced = len(d.inputs) > 0 && written.After(t.Inherited.LastEvent) && t.Inherited.LastSeen.Sub(written) <= *t.spec.Splay
		return true
	}
	// A task may edit its file, or delete it.
	if written.IsZero() {
		written, onlyVariables = t.Inherited.LastSeen, true
	}
	untouched := onlyVariables && variablesChanged.Before(written)
	if untouched && !d.hasLeases() {
		return true
	}
	v := variants{s.session, t, d, disk}
	restless := v.ofTimeAndChance(ctx)
	loose := slices.Concat(restless, v.ofEnvironment(ctx, theirs, restless))
	if fits(theirs, ours, loose) {
		return true
	}
	// A variable may be an argument of a secret, such as the name in a certificate.
	if !d.hasLeases() || variablesChanged.After(t.Inherited.LastSeen) || !untouched && !fits(theirs, ours, append(loose, v.ofSecrets(ctx)...)) {
		return false
	}
	issued := s.alloc.Look().Alloc.CreateTime
	if len(d.inputs) == 1 && len(restless) == 0 && !disk.modified(t.name()).IsZero() {
		// Only a new secret can have changed the file.
		issued = latest(issued, earliest(written, t.Inherited.LastSeen).Add(-t.wait.Min-time.Second))
	}
	s.inheritLeases(t, d, disk, issued)
	return true
}

// variablesChanged is when the last of the variables that a draft read was changed. No other source tells that.
func (s heir) variablesChanged(d *draft) (last time.Time, noOthers bool) {
	noOthers = true
	for key, in := range d.inputs {
		if items, ok := s.sources[key].data.(*dep.NomadVarItems); ok && in.Query.Func == "nomadVar" && items != nil && items.Metadata() != nil {
			last = latest(last, time.Unix(0, int64(items.Metadata().ModifyTime)))
		} else if in.Lease == nil {
			noOthers = false
		}
	}
	return last, noOthers
}

// nextFile parts the files of one template.
const nextFile = "\nnext file\n"

// everything is the output, and what writeToFile replaces.
func (d *draft) everything() []byte {
	all := slices.Clone(d.Output)
	for _, args := range d.replaced() {
		all = append(append(all, nextFile...), args[len(args)-1]...)
		if strings.Contains(flagsOf(args), "newline") {
			all = append(all, '\n')
		}
	}
	return all
}

func (d *draft) replaced() [][]string {
	return slices.DeleteFunc(slices.Clone(d.Writes), func(args []string) bool { return strings.Contains(flagsOf(args), "append") })
}

// onDisk is what everything's files hold now. One that cannot be read counts as empty.
func (d *draft) onDisk(t *template, disk files) []byte {
	disk.unconfined = false
	all, _ := disk.read(t.name())
	for _, args := range d.replaced() {
		content, _ := disk.read(args[0])
		all = slices.Concat(all, []byte(nextFile), content)
	}
	return all
}

// modified is zero for a file that is not there.
func (f files) modified(name string) (at time.Time) {
	_ = f.within(name, func(root *os.Root, name string) error {
		info, err := root.Stat(name)
		if err == nil {
			at = info.ModTime()
		}
		return err
	})
	return at
}

// settle makes a draft that changes nothing stand for upstream's file.
func (s heir) settle(t *template, d *draft) {
	if t.At, t.Kept = d.at, true; !slices.ContainsFunc(slices.Collect(maps.Values(d.inputs)), input.inherited) {
		t.Digest = d.digest()
	}
	if d.unannounced {
		s.queueChange(t)
	}
}
