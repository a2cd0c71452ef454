package state

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

// releasedFormat lists, after the cluster version of the last release, its kinds
// of command, its tables and the JSON fields of each type that it stores.
const releasedFormat = "testdata/released-format.txt"

var release = flag.Bool("release", false, "record today's format in "+releasedFormat)

// storedPart is a kind of command, a table or a field.
type storedPart struct {
	since model.ClusterVersion
	// optional is true if nothing of it is written unless it is used.
	optional bool
}

// storedFormat has the parts by type, and then by name.
type storedFormat map[string]map[string]storedPart

func currentFormat(t *testing.T) storedFormat {
	format := storedFormat{"kinds": {}, "tables": {}}
	for number := range 256 {
		if _, cmd, err := model.DecodeCommand([]byte{1, byte(number), '{', '}'}); err == nil {
			commandType := reflect.TypeOf(cmd).Elem()
			format["kinds"][fmt.Sprint(number, "=", commandType.Name())] = storedPart{model.Requires(cmd).Version, true}
			format.add(t, commandType)
		}
	}
	for _, table := range tables {
		format["tables"][table.schema.Name] = storedPart{max(model.FirstVersion, table.since), true}
		format.add(t, table.row)
	}
	return format
}

func (f storedFormat) add(t *testing.T, stored reflect.Type) {
	if stored == reflect.TypeFor[time.Time]() {
		return
	}
	own := strings.HasPrefix(stored.String(), "model.")
	test.False(t, own && reflect.PointerTo(stored).Implements(reflect.TypeFor[json.Unmarshaler]()),
		test.Sprintf("%s decodes itself, so its unknown fields may go unnoticed", stored))
	switch stored.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		f.add(t, stored.Elem())
	case reflect.Struct:
		if f[stored.String()] != nil {
			return
		}
		fields := map[string]storedPart{}
		f[stored.String()] = fields
		for _, field := range reflect.VisibleFields(stored) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
				continue
			}
			if name == "" {
				name = field.Name
			}
			// An empty list is not zero, so omitempty would drop what needs the version.
			fields[name] = storedPart{model.FieldVersion(field), options == "omitzero"}
			f.add(t, field.Type)
		}
	}
}

func (f storedFormat) String() string {
	text := fmt.Sprintln(model.LatestVersion)
	for _, owner := range slices.Sorted(maps.Keys(f)) {
		text += strings.Join(append([]string{owner}, slices.Sorted(maps.Keys(f[owner]))...), " ") + "\n"
	}
	return text
}

// A server of the last release must be able to read all that is written while it is in the cluster.
func TestWhateverIsNewNamesItsClusterVersion(t *testing.T) {
	current := currentFormat(t)
	if *release {
		must.NoError(t, os.WriteFile(releasedFormat, []byte(current.String()), 0o644))
	}
	text, err := os.ReadFile(releasedFormat)
	must.NoError(t, err)
	var released model.ClusterVersion
	_, err = fmt.Sscan(string(text), &released)
	must.NoError(t, err)

	for _, line := range slices.Collect(strings.Lines(string(text)))[1:] {
		owner, names := strings.Fields(line)[0], strings.Fields(line)[1:]
		for _, name := range names {
			part, kept := current[owner][name]
			test.True(t, kept && part.since <= released, test.Sprintf("%s: %s was released, and must still be read", owner, name))
			delete(current[owner], name)
		}
		// The fields of a new type need no tags: it is reached through a new kind or field.
		for name, part := range current[owner] {
			test.True(t, part.optional && released < part.since && part.since <= model.LatestVersion,
				test.Sprintf("%s: %s is new, so it needs a cluster version above %d, and a field needs omitzero; see model.ClusterVersion", owner, name, released))
		}
	}
}
