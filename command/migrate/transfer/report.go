// Package transfer moves a cluster to Drover over the HTTP API. It reports what Drover
// would refuse, copies the rest with every job stopped ("held"), and starts ("releases")
// each job once the source has stopped it.
package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Verdict says what is, or would be, done with something.
type Verdict string

// These need the operator.
const (
	Refused  Verdict = "refused"  // Drover does not accept it
	Lost     Verdict = "lost"     // it, or a part of it, cannot be copied
	Conflict Verdict = "conflict" // the target has another version, which stays
	Waiting  Verdict = "waiting"  // something else has to happen first
	Gone     Verdict = "gone"     // deleted on the source since it was copied
)

// These do not.
const (
	Warning   Verdict = "warning"
	Differs   Verdict = "differs"
	Skipped   Verdict = "skipped"
	Created   Verdict = "created"
	Updated   Verdict = "updated"
	Unchanged Verdict = "unchanged"
	Kept      Verdict = "kept" // the target's own change stands
	Released  Verdict = "released"
)

// Verdicts lists all verdicts, the most severe first.
var Verdicts = []Verdict{Refused, Lost, Conflict, Waiting, Gone, Warning, Differs, Skipped, Created, Updated, Unchanged, Kept, Released}

// NeedsAttention reports whether the operator has to act.
func (v Verdict) NeedsAttention() bool {
	return slices.Index(Verdicts, v) < slices.Index(Verdicts, Warning)
}

// A Ref names an object.
type Ref struct {
	Kind      string
	Namespace string `json:",omitempty"`
	Name      string `json:",omitempty"`
}

func (r Ref) String() string {
	if r.Namespace != "" {
		return r.Kind + " " + r.Namespace + "/" + r.Name
	}
	return strings.TrimSpace(r.Kind + " " + r.Name)
}

// An Entry is one line of a report. It never holds a secret.
type Entry struct {
	Verdict Verdict
	Ref
	Detail string `json:",omitempty"`
}

func (r Ref) entry(verdict Verdict, format string, args ...any) Entry {
	return Entry{verdict, r, fmt.Sprintf(format, args...)}
}

func (r Ref) entries(verdict Verdict, details []string) (entries []Entry) {
	for _, detail := range details {
		entries = append(entries, Entry{verdict, r, detail})
	}
	return entries
}

// Progress is called with each new entry, and with how many of the objects are done.
type Progress func(done, total int, entry Entry)

// causes returns the messages of the errors that err joins.
func causes(err error) (texts []string) {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		for _, cause := range joined.Unwrap() {
			texts = append(texts, cause.Error())
		}
	} else if err != nil {
		texts = []string{err.Error()}
	}
	return texts
}
