// Package schema decodes an hcltree into Go values, by a table that declares
// each key. It merges several sources, and collects errors and warnings that
// name the file, the line and the key.
package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover/drover/internal/hcltree"
)

// maxReports bounds the errors, and the warnings, that a Decoder collects.
const maxReports = 200

// Decoder holds what decoding has found so far. Keys are known by their dotted
// path, such as "client.reserved.cpu".
type Decoder struct {
	Errors   []error
	Warnings []string

	origin map[string]hcltree.Pos // by path: where the current value was set

	// These are set only by List.
	listed map[string]Declaration
	labels map[string][]string
}

// NewDecoder returns a Decoder that has seen no source.
func NewDecoder() *Decoder {
	return &Decoder{origin: map[string]hcltree.Pos{}}
}

// OK reports whether there has been no error.
func (d *Decoder) OK() bool { return len(d.Errors) == 0 }

// Err joins the errors.
func (d *Decoder) Err() error { return errors.Join(d.Errors...) }

// FailAt records an error about the key at pos.
func (d *Decoder) FailAt(pos hcltree.Pos, path, format string, args ...any) {
	switch {
	case len(d.Errors) < maxReports:
		d.Errors = append(d.Errors, errors.New(message(pos, path, format, args...)))
	case len(d.Errors) == maxReports:
		d.Errors = append(d.Errors, errors.New("further errors are left out"))
	}
}

// WarnAt records a warning about the key at pos.
func (d *Decoder) WarnAt(pos hcltree.Pos, path, format string, args ...any) {
	switch {
	case len(d.Warnings) < maxReports:
		d.Warnings = append(d.Warnings, message(pos, path, format, args...))
	case len(d.Warnings) == maxReports:
		d.Warnings = append(d.Warnings, "further warnings are left out")
	}
}

// Fail records an error about a key's current value, at the place that set it.
func (d *Decoder) Fail(path, format string, args ...any) {
	d.FailAt(d.origin[path], path, format, args...)
}

// Warn records a warning about a key's current value, at the place that set it.
func (d *Decoder) Warn(path, format string, args ...any) {
	d.WarnAt(d.origin[path], path, format, args...)
}

// Origin returns where a key's current value was set.
func (d *Decoder) Origin(path string) hcltree.Pos { return d.origin[path] }

// IsSet reports whether a source has set the key.
func (d *Decoder) IsSet(path string) bool {
	_, ok := d.origin[path]
	return ok
}

// FirstSet returns the first of paths that a source has set, or else the last.
func (d *Decoder) FirstSet(paths ...string) string {
	if i := slices.IndexFunc(paths, d.IsSet); i >= 0 {
		return paths[i]
	}
	return paths[len(paths)-1]
}

func message(pos hcltree.Pos, path, format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	for _, prefix := range []string{path, pos.String()} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}
