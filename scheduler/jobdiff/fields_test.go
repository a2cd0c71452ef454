package jobdiff_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/scheduler"
	"github.com/drover/drover/scheduler/jobdiff"
)

// fill sets all that can be reached from v. The two ends of a list differ, and
// only the first is filled, which keeps the job small.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		if last := v.Index(1); last.Kind() == reflect.Pointer {
			last.Set(reflect.New(last.Type().Elem()))
		}
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	default:
		alter(v)
	}
}

func alter(v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(v.Int() + 1)
	case v.CanUint():
		v.SetUint(v.Uint() + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString(v.String() + "x")
	default:
		v.Set(reflect.ValueOf(fmt.Sprint(v.Interface(), "x")))
	}
}

// eachChange changes each thing below v in turn, calls check, and undoes the change.
func eachChange(path string, v reflect.Value, check func(path string)) {
	try := func(what string, change func()) {
		saved := reflect.New(v.Type()).Elem()
		saved.Set(v)
		change()
		check(path + what)
		v.Set(saved)
	}
	switch v.Kind() {
	case reflect.Pointer:
		eachChange(path, v.Elem(), check)
	case reflect.Struct:
		for i := range v.NumField() {
			eachChange(path+"."+v.Type().Field(i).Name, v.Field(i), check)
		}
	case reflect.Slice:
		try(" shortened", func() { v.Set(v.Slice(0, 1)) })
		try(" reordered", func() { v.Set(reflect.Append(v.Slice3(1, 2, 2), v.Index(0))) })
		eachChange(path, v.Index(0), check)
	case reflect.Map:
		try(" emptied", v.SetZero)
		key, element := reflect.ValueOf("key"), reflect.New(v.Type().Elem()).Elem()
		element.Set(v.MapIndex(key))
		eachChange(path, element, func(path string) {
			v.SetMapIndex(key, element)
			check(path)
		})
		v.SetMapIndex(key, element)
	default:
		try("", func() { alter(v) })
	}
}

func fullJob() *api.Job {
	job := new(api.Job)
	fill(reflect.ValueOf(job).Elem())
	job.TaskGroups[1] = &api.TaskGroup{Name: new("other"), Count: new(1)}
	return job
}

func showsAChange(fields []*api.FieldDiff, objects []*api.ObjectDiff) bool {
	return slices.ContainsFunc(fields, func(f *api.FieldDiff) bool { return f.Type != jobdiff.None }) ||
		slices.ContainsFunc(objects, func(o *api.ObjectDiff) bool {
			return o.Type == jobdiff.Added || o.Type == jobdiff.Deleted || showsAChange(o.Fields, o.Objects)
		})
}

func TestEveryChangeShowsAndIsAnnotatedAsTheSchedulerActs(t *testing.T) {
	from, to := fullJob(), fullJob()
	checked := 0
	eachChange("Job", reflect.ValueOf(to), func(path string) {
		checked++
		diff := jobdiff.Plan(from, to, nil)
		shown := showsAChange(diff.Fields, diff.Objects)
		for _, group := range diff.TaskGroups {
			shown = shown || showsAChange(group.Fields, group.Objects)
			for _, task := range group.Tasks {
				shown = shown || showsAChange(task.Fields, task.Objects)
				if group.Type == jobdiff.Edited && task.Type != jobdiff.None {
					want := map[bool]string{true: jobdiff.ForcesDestructive, false: jobdiff.ForcesInPlace}[scheduler.Destructive(from, to, group.Name)]
					test.Eq(t, []string{want}, task.Annotations, test.Sprint(path))
				}
			}
		}
		test.True(t, shown && diff.Type == jobdiff.Edited, test.Sprint(path))
	})
	must.Greater(t, 500, checked)
	must.Eq(t, jobdiff.None, jobdiff.Jobs(from, to).Type)
}
