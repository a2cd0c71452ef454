package scheduler

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
)

func twoTaskJob() *api.Job {
	return &api.Job{TaskGroups: []*api.TaskGroup{
		{Name: new("g"), Tasks: []*api.Task{{Name: "t"}, {Name: "u"}}},
		{Name: new("other"), Tasks: []*api.Task{{Name: "t"}}},
	}}
}

// Each field is listed here or in inPlaceFields, so one that the api module
// gains fails this test until somebody has decided about it.
func TestEveryFieldIsDecided(t *testing.T) {
	walkFields(t, func(job *api.Job) *api.Job { return job },
		`Region Namespace ID Name Type Multiregion Periodic ParameterizedJob Meta ParentID Dispatched
		DispatchIdempotencyToken Payload ConsulNamespace VaultNamespace`)
	walkFields(t, func(job *api.Job) *api.TaskGroup { return job.TaskGroups[0] },
		`Name Volumes EphemeralDisk Networks Meta MaxRunDuration Consul
		StopAfterClientDisconnect MaxClientDisconnect PreventRescheduleOnLost`)
	walkFields(t, func(job *api.Job) *api.Task { return job.TaskGroups[0].Tasks[1] },
		`Name Driver User Lifecycle Config Env Resources Meta LogConfig Artifacts Vault Consul Templates
		DispatchPayload VolumeMounts CSIPluginConfig Leader Kind Secrets Identity Identities Actions Schedule`)
}

func walkFields[T Part](t *testing.T, part func(*api.Job) *T, destructive string) {
	kind := reflect.TypeFor[T]()
	for _, name := range inPlaceFields[kind] {
		_, exists := kind.FieldByName(name)
		test.True(t, exists, test.Sprintf("%s has no field %s", kind, name))
	}
	for field := range kind.Fields() {
		about := test.Sprintf("%s.%s", kind, field.Name)
		replaces := slices.Contains(strings.Fields(destructive), field.Name)
		test.Eq(t, !replaces, InPlace[T](field.Name), about)
		if field.Name == "TaskGroups" || field.Name == "Tasks" {
			continue
		}
		changed := twoTaskJob()
		change(reflect.ValueOf(part(changed)).Elem().FieldByIndex(field.Index))
		test.Eq(t, replaces, Destructive(twoTaskJob(), changed, "g"), about)
	}
}

func change(field reflect.Value) {
	switch field.Kind() {
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(field.Type(), 1, 1))
	case reflect.Map:
		field.Set(reflect.MakeMap(field.Type()))
		field.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(field.Type().Elem()))
	case reflect.String:
		field.SetString("changed")
	case reflect.Bool:
		field.SetBool(true)
	default:
		field.SetInt(1)
	}
}

func TestTasksAreMatchedByName(t *testing.T) {
	changed := twoTaskJob()
	slices.Reverse(changed.TaskGroups[0].Tasks)
	changed.TaskGroups[1].Tasks[0].User = "somebody"
	test.False(t, Destructive(twoTaskJob(), changed, "g"))
	test.True(t, Destructive(twoTaskJob(), changed, "other"))

	changed.TaskGroups[0].Tasks = changed.TaskGroups[0].Tasks[:1]
	test.True(t, Destructive(twoTaskJob(), changed, "g"))
	test.True(t, Destructive(changed, twoTaskJob(), "g"))
}
