// Package support holds the table of what Drover does with each field of a job, and refuses or warns about the
// fields that it does not honour.
package support

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

type fieldKey struct{ owner, name string }

// fieldSupport is what the table says about one field.
type fieldSupport struct {
	features []*feature
	subtree  bool
}

// supportByField is built on first use, since every run of the binary would pay for it otherwise.
var supportByField = sync.OnceValue(func() map[fieldKey]fieldSupport {
	index := map[fieldKey]fieldSupport{}
	for i := range features {
		var key fieldKey
		for entry := range strings.FieldsSeq(features[i].fields) {
			entry, subtree := strings.CutSuffix(entry, ".*")
			key.name = entry
			if owner, name, qualified := strings.Cut(entry, "."); qualified {
				key = fieldKey{owner, name}
			}
			index[key] = fieldSupport{append(index[key].features, &features[i]), subtree}
		}
	}
	return index
})

// Honoured lists, as "Type.Field" and in order, the fields and blocks of a job that the table calls honoured.
func Honoured() []string {
	var names []string
	var visit func(block reflect.Type, covered bool)
	visit = func(block reflect.Type, covered bool) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, block.Kind()) {
			block = block.Elem()
		}
		if block.Kind() != reflect.Struct {
			return
		}
		for field := range block.Fields() {
			support := supportByField()[fieldKey{block.Name(), field.Name}]
			if covered || slices.ContainsFunc(support.features, func(f *feature) bool { return f.verdict == honoured }) {
				names = append(names, block.Name()+"."+field.Name)
				visit(field.Type, covered || support.subtree)
			}
		}
	}
	visit(reflect.TypeFor[api.Job](), false)
	slices.Sort(names)
	return slices.Compact(names)
}

// Exceptions returns the name, the verdict and the reason of each feature that is not simply honoured.
func Exceptions() (rows [][]string) {
	for _, v := range []verdict{refused, ignored, implied, replaced} {
		for _, f := range features {
			if f.verdict == v {
				rows = append(rows, []string{f.name, string(v), f.note})
			}
		}
	}
	return rows
}

// Unusable says why no value of a field has an effect, as a sentence. It returns "" for a field that can have one.
func Unusable(owner, field string) string {
	for _, f := range supportByField()[fieldKey{owner, field}].features {
		switch {
		case f.when != nil || f.within != "":
		case f.verdict == refused:
			return "A job that sets it is refused: " + f.note + "."
		case f.verdict == ignored:
			return "It has no effect, and draws a warning: " + f.note + "."
		}
	}
	return ""
}

// Check looks up every field that a job sets in the table. The job's lists and maps must hold no nil pointer.
// A task's driver passes if it is fakeDriver, which is empty outside tests.
func Check(at diag.Scope, job *api.Job, fakeDriver string) {
	checker{fakeDriver: fakeDriver}.checkBlock(at, reflect.ValueOf(job).Elem())
}

type checker struct {
	fakeDriver string
	// block is the type of the block that is being checked, and parent that of the one around it.
	block, parent string
}

func (c checker) checkBlock(at diag.Scope, block reflect.Value) {
	c.parent, c.block = c.block, block.Type().Name()
	switch b := block.Addr().Interface().(type) {
	case *api.TaskGroup:
		at = at.InGroup(b)
	case *api.Task:
		at = at.InTask(b)
	}
	for i := range block.NumField() {
		v := block.Field(i)
		if v.IsZero() {
			continue
		}
		field := block.Type().Field(i)
		key := fieldKey{c.block, field.Name}
		if key == (fieldKey{"Task", "Driver"}) && v.String() == c.fakeDriver {
			continue
		}
		if v = reflect.Indirect(v); isSet(key, v) {
			c.checkField(at.In(jobFileName(field)), v, supportByField()[key])
		}
	}
}

// isSet treats a zero as unset, because a job read back from a server has zeros where its author wrote nothing.
// An empty block counts as set. So does logs.enabled = false, which no server returns and which has a meaning.
func isSet(key fieldKey, v reflect.Value) bool {
	return !v.IsZero() || v.Kind() == reflect.Struct || key == fieldKey{"LogConfig", "Enabled"}
}

func jobFileName(field reflect.StructField) string {
	if field.Name == "Identity" {
		return "identity" // The parser fills this field, so it has no tag.
	}
	name, _, _ := strings.Cut(field.Tag.Get("hcl"), ",")
	return cmp.Or(name, field.Name)
}

func (c checker) checkField(at diag.Scope, v reflect.Value, support fieldSupport) {
	texts := textsOf(v)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ContainsRune(text, 0) }) {
		at.Refuse("", "must not contain a NUL byte")
	}
	for _, f := range support.features {
		if f.within == "" || f.within == c.parent {
			f.report(at, texts)
		}
	}
	switch {
	case support.subtree:
	case v.Kind() == reflect.Struct:
		c.checkBlock(at, v)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if element := reflect.Indirect(v.Index(i)); element.Kind() == reflect.Struct {
				c.checkBlock(at, element)
			}
		}
	case v.Kind() == reflect.Map && v.Type().Elem().Kind() == reflect.Pointer:
		for _, label := range slices.SortedFunc(slices.Values(v.MapKeys()), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			c.checkBlock(at, v.MapIndex(label).Elem())
		}
	}
}

// textsOf returns the strings in a field of type string, []string or map[string]string, and a duration as text.
func textsOf(v reflect.Value) []string {
	switch typed := v.Addr().Interface().(type) {
	case *string:
		return []string{*typed}
	case *time.Duration:
		return []string{typed.String()}
	case *[]string:
		return *typed
	case *map[string]string:
		texts := make([]string, 0, 2*len(*typed))
		for key, text := range *typed {
			texts = append(texts, key, text)
		}
		return texts
	}
	return nil
}

func (f *feature) report(at diag.Scope, texts []string) {
	subject := ""
	if f.when != nil {
		i := slices.IndexFunc(texts, f.when)
		if i < 0 {
			return
		}
		subject = diag.Quote(texts[i]) + " "
	}
	note := strings.ReplaceAll(f.note, "`", "")
	switch f.verdict {
	case refused:
		at.Refuse("", "%sis not supported: %s", subject, note)
	case ignored:
		at.Warn("", "%sis not honoured: %s", subject, note)
	case honoured, implied, replaced:
	}
}
