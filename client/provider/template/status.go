package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// lastStatus is what was last reported to the user, so that no event is repeated.
type lastStatus struct{ waitingFor, missing, outage, failure string }

func (s *session) note(last *string, text string) {
	if text != *last && text != "" {
		s.alloc.Note(s.task, eventType, text)
	}
	*last = text
}

// reportStatus emits events for missing data, and for sources that cannot be reached.
func (s *session) reportStatus() {
	var missing []string
	var failing *source
	for _, key := range slices.Sorted(maps.Keys(s.sources)) {
		known := s.sources[key]
		lacked := slices.ContainsFunc(s.templates, func(t *template) bool { return t.draft.lacks(key) && !t.draft.outdated })
		if known.absent || lacked && known.answered {
			missing = append(missing, known.name)
		}
		// One failure is normal when a server restarts or a leader changes.
		if known.failures > 1 && (failing == nil || key == s.shown.outage) {
			failing = known
		}
	}
	if len(missing) == 0 {
		s.shown.missing = ""
	} else {
		s.note(&s.shown.missing, "Missing: "+abbreviate(missing))
	}
	if failing != nil && s.shown.outage == "" {
		s.shown.outage = failing.name
		s.alloc.Note(s.task, eventType, "Retrying: "+failing.describeError())
	} else if failing == nil && s.shown.outage != "" {
		if s.sources[s.shown.outage] != nil {
			s.alloc.Note(s.task, eventType, "Recovered: "+s.shown.outage)
		}
		s.shown.outage = ""
	}
	if reason := s.reasonToWait(); s.starting != nil && reason != s.shown.waitingFor {
		s.shown.waitingFor = reason
		s.alloc.WaitFor(s.task, reason)
	}
}

func (s *session) reasonToWait() string {
	for _, t := range s.templates {
		if t.rendered() || t.draft == nil || len(t.draft.missing) == 0 {
			continue
		}
		reason := fmt.Sprintf("template %q of task %q: missing %s", t.name(), s.task, abbreviate(t.draft.missing))
		for _, key := range t.draft.missing {
			if known := s.sources[key]; known != nil && known.err != nil {
				return reason + "; " + known.describeError()
			}
		}
		return reason
	}
	return ""
}

// describeError formats the last error as one line.
func (known *source) describeError() string {
	cause := strings.Join(strings.Fields(strings.ReplaceAll(known.err.Error(), known.name+": ", "")), " ")
	if to := known.watch.endpoint; known.watch.origin == fromVault && to != nil && to.Token == "" {
		cause = "(without a token, since the task has no vault block) " + cause
	}
	return fmt.Sprintf("cannot read %s from %s: %.400s", known.name, known.watch.origin, cause)
}

func abbreviate(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
