package admit

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

// eachField calls visit for every struct field at or below v, parents first.
func eachField(v reflect.Value, visit func(key fieldKey, field reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		eachField(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			eachField(v.Index(i), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			visit(fieldKey{v.Type().Name(), v.Type().Field(i).Name}, v.Field(i))
			eachField(v.Field(i), visit)
		}
	}
}

// mayBeNil lists, for the blocks that Result makes promises about, the pointers that it leaves out.
var mayBeNil = map[string]string{
	"Job": "Multiregion Periodic ParameterizedJob Reschedule Migrate UI NomadTokenID Status StatusDescription " +
		"Stable Version SubmitTime CreateIndex ModifyIndex JobModifyIndex VersionTag",
	"TaskGroup": "Disconnect ReschedulePolicy Update Migrate ShutdownDelay MaxRunDuration " +
		"StopAfterClientDisconnect MaxClientDisconnect Scaling Consul",
	"Task":      "Lifecycle Vault Consul DispatchPayload CSIPluginConfig Schedule",
	"LogConfig": "Enabled", "Resources": "NUMA",
	"RestartPolicy": "", "EphemeralDisk": "", "ReschedulePolicy": "", "UpdateStrategy": "", "MigrateStrategy": "",
	"DisconnectStrategy": "", "PeriodicConfig": "", "Affinity": "", "Spread": "",
}

func checkPromises(t *testing.T, spec *api.Job) {
	for _, group := range spec.TaskGroups {
		if s := group.Scaling; s != nil {
			must.True(t, s.Min != nil && s.Max != nil && s.Enabled != nil)
		}
	}
	eachField(reflect.ValueOf(spec), func(key fieldKey, field reflect.Value) {
		if names, promised := mayBeNil[key.owner]; promised && isNilPointer(field) {
			must.SliceContains(t, strings.Fields(names), key.name, must.Sprint(key, " is nil"))
		}
		if key == (fieldKey{"Port", "HostNetwork"}) {
			must.NotEq(t, "", field.String())
		}
		for i := 0; field.Kind() == reflect.Slice && i < field.Len(); i++ {
			must.False(t, isNilPointer(field.Index(i)))
		}
	})
}

// zeroFilled puts a zero or an empty list or map for each null that is not a block, as a server's answer may.
func zeroFilled(t *testing.T, spec *api.Job) *api.Job {
	job := decode[*api.Job](t, encode(t, spec))
	eachField(reflect.ValueOf(job), func(_ fieldKey, field reflect.Value) {
		switch kind := field.Kind(); {
		case !field.IsZero():
		case kind == reflect.Pointer && field.Type().Elem().Kind() != reflect.Struct:
			field.Set(reflect.New(field.Type().Elem()))
		case kind == reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		case kind == reflect.Map:
			field.Set(reflect.MakeMap(field.Type()))
		}
	})
	return job
}

// checkInvariants reports whether the job was admitted.
func checkInvariants(t *testing.T, job *api.Job) bool {
	before := encode(t, job)
	result, err := Job(job, Options{})
	must.Eq(t, before, encode(t, job))
	if err != nil {
		return false
	}
	checkPromises(t, result.Spec)
	want := encode(t, result.Spec)
	must.Eq(t, want, encode(t, admitted(t, result.Spec, Options{}).Spec))
	must.Eq(t, want, encode(t, admitted(t, zeroFilled(t, result.Spec), Options{}).Spec), must.Sprint(before))
	return true
}

func TestInvariantsOfCases(t *testing.T) {
	for _, c := range readCases(t) {
		t.Run(c.name, func(t *testing.T) { checkInvariants(t, c.build(t)) })
	}
}

var (
	someTexts   = []string{"", "a", "default", "batch", "system", "sysbatch", "=", "semver", "fibonacci", "SIGINT", "@daily", "${", "\x00", ".."}
	someNumbers = []int64{0, 1, -1, 2, 50, 1000, int64(time.Minute), int64(time.Hour), math.MaxInt64, math.MinInt64}
)

func scramble(r *rand.Rand, v reflect.Value) {
	if v.SetZero(); r.IntN(4) == 0 {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		scramble(r, v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if r.IntN(2) == 0 {
				scramble(r, v.Field(i))
			}
		}
	case kind == reflect.Slice:
		n := r.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			scramble(r, v.Index(i))
		}
	case kind == reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		scramble(r, element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(someTexts[r.IntN(len(someTexts))]), element)
	case kind == reflect.String:
		v.SetString(someTexts[r.IntN(len(someTexts))])
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(someNumbers[r.IntN(len(someNumbers))])
	case v.CanUint():
		v.SetUint(r.Uint64N(200))
	}
}

func TestInvariantsOfScrambledJobs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	cases := readCases(t)
	const rounds = 3000
	passed := 0
	for range rounds {
		job := cases[r.IntN(len(cases))].build(t)
		var all []reflect.Value
		eachField(reflect.ValueOf(job), func(_ fieldKey, field reflect.Value) { all = append(all, field) })
		for range 1 + r.IntN(4) {
			scramble(r, all[r.IntN(len(all))])
		}
		if checkInvariants(t, job) {
			passed++
		}
	}
	must.Between(t, rounds/10, passed, rounds*9/10)
}

type fieldKey struct{ owner, name string }
