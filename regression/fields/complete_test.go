package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/jobspec/admit/support"
)

// A proof also stands for the blocks around its field: were one of them ignored, its two jobs would be the same.
func TestEveryHonouredFieldHasAProof(t *testing.T) {
	t.Parallel()
	honoured, proven := support.Honoured(), map[string]bool{}
	fill := strings.NewReplacer("@PORT", "10001").Replace
	for _, p := range slices.Concat(
		policyProofs, jobProofs, placementProofs, taskProofs, templateProofs, artifactProofs, identityProofs, serviceProofs,
		consulProofs, vaultProofs, drainProofs, disconnectProofs, privilegedProofs, csiProofs, containerProofs,
	) {
		paths := differences(reflect.ValueOf(p.parse(t, withField, fill)), reflect.ValueOf(p.parse(t, control, fill)), nil)
		if len(paths) != 1 || paths[0][len(paths[0])-1] != p.field {
			t.Errorf("the two jobs for %s must differ in it alone, but differ in %v", p.field, paths)
			continue
		}
		test.SliceContains(t, honoured, p.field)
		for _, field := range paths[0] {
			proven[field] = true
		}
	}
	for _, field := range honoured {
		test.True(t, proven[field], test.Sprintf("the support table says that %s is honoured, and no proof shows it", field))
	}
	t.Logf("%d fields and blocks are honoured", len(honoured))
}

// differences returns the path to each innermost field in which a and b differ.
// It takes a missing block for an empty one, unless that is the only difference.
func differences(a, b reflect.Value, path []string) (found [][]string) {
	if reflect.DeepEqual(a.Interface(), b.Interface()) {
		return nil
	}
	orZero := func(v reflect.Value) reflect.Value {
		if v.IsValid() {
			return v
		}
		return reflect.Zero(a.Type().Elem())
	}
	element := func(v reflect.Value, i int) reflect.Value {
		if i < v.Len() {
			return v.Index(i)
		}
		return reflect.Value{}
	}
	switch {
	case !holdsBlocks(a.Type()):
	case a.Kind() == reflect.Pointer:
		found = differences(orZero(a.Elem()), orZero(b.Elem()), path)
	case a.Kind() == reflect.Slice:
		for i := range max(a.Len(), b.Len()) {
			found = append(found, differences(orZero(element(a, i)), orZero(element(b, i)), path)...)
		}
	case a.Kind() == reflect.Map:
		keys := map[string]reflect.Value{}
		for _, key := range append(a.MapKeys(), b.MapKeys()...) {
			keys[key.String()] = key
		}
		for key := range maps.Values(keys) {
			found = append(found, differences(orZero(a.MapIndex(key)), orZero(b.MapIndex(key)), path)...)
		}
	default:
		for i := range a.NumField() {
			name := a.Type().Name() + "." + a.Type().Field(i).Name
			found = append(found, differences(a.Field(i), b.Field(i), append(slices.Clip(path), name))...)
		}
	}
	if len(found) == 0 {
		return [][]string{path}
	}
	return found
}

func holdsBlocks(t reflect.Type) bool {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct
}
