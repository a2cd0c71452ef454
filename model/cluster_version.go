package model

import (
	"cmp"
	"reflect"
	"strconv"
)

// ClusterVersion numbers the formats that servers share: the kinds of command,
// their fields, what they do, and the rows of a snapshot. A cluster uses the
// lowest version that any of its servers knows, and never goes back.
//
// Whatever is added names the version that it needs:
//   - a kind of command, in commandKinds;
//   - a field, in a tag such as `json:",omitzero" since:"2"`;
//   - a change to what a command does, by a test of View.ClusterVersion where it is applied.
type ClusterVersion int

const (
	// FirstVersion is that of release 0.1.0, which does not store it.
	FirstVersion ClusterVersion = 1
	// LatestVersion is the highest that this build knows.
	LatestVersion ClusterVersion = 2
)

// SetClusterVersion raises the cluster's version. It never lowers it.
type SetClusterVersion struct {
	command
	Version ClusterVersion
}

// Requirement is the version that a write needs, and the part of it that does.
type Requirement struct {
	Version ClusterVersion
	Feature string
}

func (r *Requirement) raise(version ClusterVersion, feature string) {
	if version > r.Version {
		*r = Requirement{version, feature}
	}
}

// Requires returns the lowest version whose servers would read all of a command.
func Requires(cmd Command) Requirement {
	need, commandType := Requirement{Version: FirstVersion}, reflect.TypeOf(cmd).Elem()
	if _, kind, known := kindOf(commandType); known {
		need.raise(kind.since, commandType.Name())
	}
	need.addFields(reflect.ValueOf(cmd))
	return need
}

// addFields raises the requirement for each field in value that is set.
func (r *Requirement) addFields(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		r.addFields(value.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		// Bytes and strings have no fields, and there can be millions.
		if kind := value.Type().Elem().Kind(); kind == reflect.Uint8 || kind == reflect.String {
			return
		}
		for _, element := range value.Seq2() {
			r.addFields(element)
		}
	case reflect.Struct:
		for field, content := range value.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && !content.IsZero() {
				if since := FieldVersion(field); since > r.Version {
					r.raise(since, value.Type().Name()+"."+field.Name)
				}
				r.addFields(content)
			}
		}
	}
}

// FieldVersion is the version that a field came with.
func FieldVersion(field reflect.StructField) ClusterVersion {
	since, _ := strconv.Atoi(cmp.Or(field.Tag.Get("since"), "1"))
	return ClusterVersion(since)
}
