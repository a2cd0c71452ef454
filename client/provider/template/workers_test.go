package template

import (
	"encoding/json"
	"os"
	"reflect"
	"runtime"
	"testing"
	"time"

	dep "github.com/hashicorp/consul-template/dependency"
	ct "github.com/hashicorp/consul-template/template"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness/race"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Mode {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func TestRunawayTemplateEndsOnlyItsWorker(t *testing.T) {
	t.Setenv("HOST_ONLY", "secret")
	pool := newWorkers(limits{CPU: 2 * time.Second, Elapsed: time.Minute, Memory: defaultLimits.Memory})
	cases := map[string]string{
		`{{ range 9999999999999 }}{{ end }}`:                            "limit of 2s of CPU time",
		`{{ sprig_repeat 17000000 "x" }}`:                               "limit of 16 MiB",
		`{{ divide 0 1 }}`:                                              "divide by zero",
		`{{ mustEnv "HOST_ONLY" }}`:                                     "HOST_ONLY is empty",
		`{{ $m := sprig_dict }}{{ $_ := sprig_set $m "m" $m }}{{ $m }}`: "recurses without end",
	}
	// The race detector takes a limit on memory for a fault of its own.
	if runtime.GOOS == "linux" && !race.Enabled() {
		cases[`{{ sprig_repeat 4000000000 "x" }}`] = "limit of 1024 MiB of memory"
	}
	for text, want := range cases {
		with := pool
		if want != "limit of 2s of CPU time" {
			with = newWorkers(defaultLimits)
		}
		made, err := with.execute(t.Context(), program{Text: text}, func(query) reply { return reply{} })
		must.NoError(t, err)
		must.StrContains(t, made.Failure, want)
	}
}

func TestEveryFunctionsValueReachesTheWorker(t *testing.T) {
	values := []any{
		"\xff\x00", dep.PemEncoded{Cert: "c"}, []*dep.KeyPair{{Key: "k", Value: "\xff"}},
		&dep.Secret{Data: map[string]any{"n": json.Number("12345678901234567890")}},
		[]*dep.HealthService{{Tags: dep.ServiceTags{}}},
	}
	for _, name := range remoteFunctions {
		args := map[string][]string{"keyOrDefault": {"a", "b"}, "caRoots": {}, "datacenters": {}, "partitions": {}, "nodes": {}, "services": {}, "peerings": {}, "nomadServices": {}, "nomadService": {"1", "2", "a"}}[name]
		if args == nil {
			args = []string{"a"}
		}
		out, err := query{name, args}.evaluate("default", ct.NewBrain())
		must.NoError(t, err, must.Sprint(name))
		must.True(t, out.missing, must.Sprint(name))
		values = append(values, out.value)
	}
	for _, want := range values {
		sent, err := encode(want)
		must.NoError(t, err)
		got, err := sent.decode()
		must.NoError(t, err)
		must.True(t, reflect.DeepEqual(want, got), must.Sprintf("%#v became %#v", want, got))
	}

	sent, err := encode(&dep.NewNomadVariable(&api.Variable{Path: "p", ModifyIndex: 7, Items: api.VariableItems{"k": "v"}}).Items)
	must.NoError(t, err)
	made := program{Text: `{{ with nomadVar "p" }}{{ .k }} {{ .Metadata.ModifyIndex }} {{ toJSON . }}{{ end }}`}.run(func(query) reply { return reply{Value: sent} })
	must.Eq(t, `v 7 {"k":"v"}`, string(made.Output))
}
