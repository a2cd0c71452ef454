package admit

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"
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

// checkSupport judges every field that a pruned job sets by the support table.
func checkSupport(p place, job *api.Job) { checkBlock(p, reflect.ValueOf(job).Elem()) }

func checkBlock(p place, block reflect.Value) {
	switch b := block.Addr().Interface().(type) {
	case *api.TaskGroup:
		p = p.inGroup(b)
	case *api.Task:
		p = p.inTask(b)
	}
	for i := range block.NumField() {
		v := block.Field(i)
		if v.IsZero() {
			continue
		}
		field := block.Type().Field(i)
		key := fieldKey{block.Type().Name(), field.Name}
		if v = reflect.Indirect(v); isSet(key, v) {
			checkField(p.in(jobFileName(field)), v, supportByField()[key])
		}
	}
}

// isSet takes a zero for unset, because a job that was read back has zeros where its author wrote nothing.
// An empty block is set, and so is logs.enabled = false, which is never read back and asks for something.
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

func checkField(p place, v reflect.Value, support fieldSupport) {
	texts := textsOf(v)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.ContainsRune(text, 0) }) {
		p.refuse("", "must not contain a NUL byte")
	}
	for _, f := range support.features {
		f.judge(p, texts)
	}
	switch {
	case support.subtree:
	case v.Kind() == reflect.Struct:
		checkBlock(p, v)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			if element := reflect.Indirect(v.Index(i)); element.Kind() == reflect.Struct {
				checkBlock(p, element)
			}
		}
	}
}

// textsOf returns the strings of a text, a list of texts or a map of texts.
func textsOf(v reflect.Value) []string {
	switch typed := v.Addr().Interface().(type) {
	case *string:
		return []string{*typed}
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

func (f *feature) judge(p place, texts []string) {
	subject := ""
	if f.when != nil {
		i := slices.IndexFunc(texts, f.when)
		if i < 0 {
			return
		}
		subject = quote(texts[i]) + " "
	}
	note := strings.ReplaceAll(f.note, "`", "")
	switch f.verdict {
	case refused:
		p.refuse("", "%sis not supported: %s", subject, note)
	case ignored:
		p.warn("", "%sis not honoured: %s", subject, note)
	case honoured, replaced:
	}
}
