package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// anyKey is the key in each map whose keys are up to the user. Paths leave it out.
const anyKey = "*"

// learnFields has the binary print a job that has every block. It drops the
// fields that it does not know, and adds those that only it knows.
func learnFields(ctx context.Context, b binary) ([]string, error) {
	var job api.Job
	fill(reflect.ValueOf(&job).Elem())
	given, err := json.Marshal(struct{ Job api.Job }{job})
	if err != nil {
		return nil, err
	}
	printed, err := b.ask(ctx, string(given), "job", "run", "-output", "-json", "-")
	if err != nil {
		return nil, err
	}
	return readFields(printed)
}

func readFields(printed string) ([]string, error) {
	var output struct{ Job map[string]any }
	if err := json.Unmarshal([]byte(printed), &output); err != nil {
		return nil, fmt.Errorf("the output of job run -output: %w", err)
	}
	if len(output.Job) == 0 {
		return nil, errors.New("the output of job run -output holds no job")
	}
	return sortedSet(paths("", output.Job)), nil
}

// fill gives each list and map one member, and each field a value: some are not printed when empty.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		member := reflect.New(v.Type().Elem()).Elem()
		fill(member)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(anyKey), member)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		if v.CanInt() || v.CanUint() || v.CanFloat() {
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
		}
	}
}

func paths(prefix string, value any) (found []string) {
	switch value := value.(type) {
	case []any:
		for _, member := range value {
			found = append(found, paths(prefix, member)...)
		}
	case map[string]any:
		for key, member := range value {
			path := prefix
			if key != anyKey {
				path = strings.TrimPrefix(prefix+"."+key, ".")
				found = append(found, path)
			}
			found = append(found, paths(path, member)...)
		}
	}
	return found
}
