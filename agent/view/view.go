// Package view turns stored objects into what the HTTP API shows, in upstream's
// JSON shapes. A stored field is public only if a view lists it.
//
// Views share memory with the state store and must not be changed. Those that
// a filter can read are flat, since filters do not look into embedded structs.
package view

import (
	"reflect"
	"time"
)

// nullable lists the pointers to plain values that upstream shows as null when
// they are unset. For these, a zero would mean something else.
var nullable = map[string]bool{
	"DisconnectStrategy.StopOnClientAfter": true,
	"LogConfig.Enabled":                    true,
	"NetworkResource.MBits":                true,
	"SidecarTask.KillTimeout":              true,
	"SidecarTask.ShutdownDelay":            true,
	"TaskGroup.MaxClientDisconnect":        true,
	"TaskGroup.MaxRunDuration":             true,
	"TaskGroup.ShutdownDelay":              true,
	"TaskGroup.StopAfterClientDisconnect":  true,
	"Template.Gid":                         true,
	"Template.Uid":                         true,
	"WaitConfig.Max":                       true,
	"WaitConfig.Min":                       true,
}

// withZeros returns a copy in which nil pointers to plain values point to zeros,
// as upstream shows them. Every struct in it is new, and may be changed.
func withZeros[T any](value T) T {
	fillZeros(reflect.ValueOf(&value).Elem())
	return value
}

func fillZeros(v reflect.Value) {
	kind := v.Kind()
	if kind == reflect.Struct {
		fillFields(v)
		return
	}
	if !holdsStructs(v.Type()) || v.IsNil() {
		return
	}
	switch kind {
	case reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		fillZeros(clone.Elem())
		v.Set(clone)
	case reflect.Slice:
		clone := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(clone, v)
		for i := range clone.Len() {
			fillZeros(clone.Index(i))
		}
		v.Set(clone)
	case reflect.Map:
		clone := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, stored := range v.Seq2() {
			item := reflect.New(stored.Type()).Elem()
			item.Set(stored)
			fillZeros(item)
			clone.SetMapIndex(key, item)
		}
		v.Set(clone)
	}
}

func fillFields(v reflect.Value) {
	for i := range v.NumField() {
		switch field := v.Field(i); {
		case !field.CanSet():
		case field.Kind() != reflect.Pointer || holdsStructs(field.Type()):
			fillZeros(field)
		case field.IsNil() && !nullable[v.Type().Name()+"."+v.Type().Field(i).Name]:
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
}

func holdsStructs(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return holdsStructs(t.Elem())
	}
	return t.Kind() == reflect.Struct
}

// orNull is nil for a zero value.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// timeOrNull is nil for the zero time, which upstream shows as null.
func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Each returns the view of every item. It is never nil, so it encodes as a list.
func Each[T, V any](items []T, show func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = show(item)
	}
	return views
}
