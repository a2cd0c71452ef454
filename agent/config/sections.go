package config

import (
	"github.com/drover/drover/internal/schema"
)

// A section is a subject that declares its keys in a file of its own. They take
// the place of the same keys in unsupported.go. Every field is optional.
type section struct {
	defaults             func(*Config)
	root, server, client func(*loader) schema.Keys
	// plugins gives, by the label of a plugin block, the whole block's key.
	plugins func(*loader) schema.Keys
	// options gives, by name, what reads an entry of client.options.
	options map[string]func(l *loader, path, value string)
	// finish runs after the last source, to check and complete the values.
	finish func(*loader)
}

var sections []section

func addSection(s section) struct{} {
	sections = append(sections, s)
	return struct{}{}
}

func (l *loader) sectionKeys(part func(section) func(*loader) schema.Keys) schema.Keys {
	declared := schema.Keys{}
	for _, s := range sections {
		if declare := part(s); declare != nil {
			declared.With(declare(l))
		}
	}
	return declared
}

func inRoot(s section) func(*loader) schema.Keys    { return s.root }
func inServer(s section) func(*loader) schema.Keys  { return s.server }
func inClient(s section) func(*loader) schema.Keys  { return s.client }
func inPlugins(s section) func(*loader) schema.Keys { return s.plugins }

func (l *loader) defaultSections() {
	for _, s := range sections {
		if s.defaults != nil {
			s.defaults(l.config)
		}
	}
}

func (l *loader) finishSections() {
	for _, s := range sections {
		if s.finish != nil {
			s.finish(l)
		}
	}
}

func sectionOption(name string) func(l *loader, path, value string) {
	for _, s := range sections {
		if apply := s.options[name]; apply != nil {
			return apply
		}
	}
	return nil
}
