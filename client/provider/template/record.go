package template

import (
	"maps"
	"slices"
	"time"
)

// record is what is saved of a task's templates. It holds none of their data.
type record struct {
	// Prepared says that the task has been allowed to start, and RanFirstScripts
	// that the scripts with run_on_first_render have run since.
	Prepared        bool `json:",omitempty"`
	RanFirstScripts bool `json:"Greeted,omitempty"`
	Templates       []rendering
}

// rendering describes the file that a template last wrote.
type rendering struct {
	// Digest is empty until the file has been written.
	Digest string `json:",omitempty"`
	// At is the current time as the template saw it.
	At time.Time `json:",omitzero"`
	// Inputs is what it read, by the key of the source.
	Inputs map[string]input `json:",omitempty"`
	// ChangePending says that the change_mode has yet to be applied for this file.
	ChangePending bool `json:"Owed,omitempty"`
	// Inherited is set, and At and Inputs are not, until it is known whether upstream's file is up to date.
	Inherited *inheritance `json:",omitempty"`
	// Kept says that it was, and has not been replaced since.
	Kept bool `json:",omitempty"`
}

type input struct {
	// Query lacks its arguments if there is a Lease, since they may be secret.
	Query  query
	Digest string
	Lease  *lease `json:",omitempty"`
}

func sameInputs(a, b map[string]input) bool {
	return maps.EqualFunc(a, b, func(a, b input) bool { return a.Digest == b.Digest })
}

func recordKey(task string) string { return ID + "/" + task }

// restore loads what the previous run of the agent saved. If it cannot, the
// templates are rendered again before the task's next start.
func (s *session) restore() {
	var saved record
	if _, err := s.alloc.Load(recordKey(s.task), &saved); err != nil {
		s.alloc.Note(s.task, eventType, "Templates are not updated until the task restarts: "+err.Error())
	}
	if len(saved.Templates) != len(s.templates) {
		return
	}
	s.prepared, s.ranFirstScripts = saved.Prepared, saved.RanFirstScripts
	for i, t := range s.templates {
		t.rendering = saved.Templates[i]
	}
	if !slices.ContainsFunc(s.templates, func(t *template) bool { return *t.spec.Envvars }) {
		return
	}
	disk, err := s.files()
	if err != nil {
		return
	}
	for _, t := range s.templates {
		if *t.spec.Envvars && t.rendered() {
			// A file that is missing or invalid leaves env nil.
			if content, err := disk.read(t.name()); err == nil {
				t.env, _ = parseEnv(content)
			}
		}
	}
	s.grantEnv(disk.env)
}

func (s *session) save() error {
	saved := record{Prepared: s.prepared, RanFirstScripts: s.ranFirstScripts}
	for _, t := range s.templates {
		saved.Templates = append(saved.Templates, t.rendering)
	}
	err := s.alloc.Save(recordKey(s.task), saved)
	if s.unsaved = false; err != nil {
		s.node.Logger.Error("cannot save what a task's templates were rendered from", "task", s.task, "error", err)
	}
	return err
}
