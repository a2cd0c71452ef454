package taskenv

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

func source(env map[string]string) Source {
	task := f.Task("t")
	task.Env, task.Meta = env, map[string]string{"tm": "${NOMAD_TASK_NAME}-${FOO}"}
	alloc := f.Alloc("0123456789", "batch", task)
	alloc.Job.Spec.Meta = map[string]string{"over": "job", "dash-key": "${node.unique.name}"}
	alloc.TaskGroup().Meta = map[string]string{"over": "group"}
	alloc.Resources = model.Resources{
		Tasks: map[string]model.TaskResources{"t": {CPU: 100, MemoryMB: 64, Cores: []uint16{0, 1, 3}}},
		Ports: []model.Port{{Label: "a-b", HostIP: "::1", Value: 2000, To: 80}, {Label: "p", HostIP: "10.0.0.1", Value: 3000, Task: "old"}},
	}
	node := &model.NodeFacts{Name: "vm", Datacenter: "dc1", Attributes: map[string]string{"kernel.name": "linux"}, Meta: map[string]string{"a.b": "dot"}}
	host := Inherit([]string{"PATH=/bin", "NOMAD_TOKEN=secret"}, []string{"NOMAD_TOKEN"})
	return Source{Node: node, Region: "global", Host: host, Alloc: alloc, Task: task, Dir: "/a"}
}

func TestEnvironment(t *testing.T) {
	env, err := Build(source(map[string]string{
		"A":   "${attr.kernel.name}|${meta.a.b}|${nope}|${attr.nope}|${NOMAD_PORT_a-b}|${FOO}|$HOME",
		"FOO": "foo", "NOMAD_DC": "mine", "PATH": "/opt:${PATH}",
	}))
	must.NoError(t, err)
	must.Eq(t, map[string]string{
		"A": "linux|dot|${nope}|${attr.nope}|80|foo|$HOME", "FOO": "foo", "PATH": "/opt:/bin",

		"NOMAD_ALLOC_DIR": "/a/alloc", "NOMAD_TASK_DIR": "/a/t/local", "NOMAD_SECRETS_DIR": "/a/t/secrets",
		"NOMAD_ALLOC_ID": "0123456789", "NOMAD_SHORT_ALLOC_ID": "01234567", "NOMAD_ALLOC_INDEX": "0",
		"NOMAD_ALLOC_NAME": "job-0123456789.group[0]", "NOMAD_JOB_ID": "job-0123456789", "NOMAD_JOB_NAME": "job-0123456789",
		"NOMAD_GROUP_NAME": "group", "NOMAD_TASK_NAME": "t", "NOMAD_NAMESPACE": "default", "NOMAD_PARENT_CGROUP": "nomad.slice", "NOMAD_DC": "mine", "NOMAD_REGION": "global",
		"NOMAD_CPU_LIMIT": "100", "NOMAD_CPU_CORES": "0-1,3", "NOMAD_MEMORY_LIMIT": "64",

		"NOMAD_ADDR_a_b": "[::1]:2000", "NOMAD_IP_a_b": "::1", "NOMAD_PORT_a_b": "80", "NOMAD_HOST_PORT_a_b": "2000",
		"NOMAD_ALLOC_PORT_a-b": "80", "NOMAD_HOST_ADDR_a-b": "[::1]:2000", "NOMAD_HOST_IP_a-b": "::1",
		"NOMAD_ADDR_old_p": "10.0.0.1:3000", "NOMAD_IP_old_p": "10.0.0.1", "NOMAD_PORT_old_p": "3000",

		"NOMAD_META_over": "group", "NOMAD_META_OVER": "group", "NOMAD_META_dash_key": "vm", "NOMAD_META_DASH_KEY": "vm",
		"NOMAD_META_tm": "t-${FOO}", "NOMAD_META_TM": "t-${FOO}",
	}, env.Vars)
}

func TestDispatchedJobWithoutAMemoryLimit(t *testing.T) {
	from := source(nil)
	from.Alloc.Job.Spec.ParameterizedJob = &api.ParameterizedJobConfig{MetaOptional: []string{"absent", "over"}}
	from.Alloc.Resources.Tasks["t"] = model.TaskResources{MemoryMB: 64, MemoryMaxMB: -1}
	env, err := Build(from)
	must.NoError(t, err)
	text, err := env.configText("${NOMAD_META_absent}|${NOMAD_META_ABSENT}|${NOMAD_META_over}|${NOMAD_MEMORY_MAX_LIMIT}")
	must.NoError(t, err)
	must.Eq(t, "||group|-1", text)
}

func TestMetaKeysAreFilledIn(t *testing.T) {
	from := source(nil)
	from.Task.Meta = map[string]string{"in_${node.datacenter}": "yes"}
	env, err := Build(from)
	must.NoError(t, err)
	must.Eq(t, "yes", env.Vars["NOMAD_META_in_dc1"])
	must.Eq(t, "yes", env.Vars["NOMAD_META_IN_DC1"])
}

func TestConfig(t *testing.T) {
	env, err := Build(source(map[string]string{"FOO": "foo"}))
	must.NoError(t, err)
	config, err := env.Config(map[string]any{"n": 1.0, "args": []any{map[string]any{"k": `${FOO}|${env["FOO"]}|${env.FOO}|$${FOO}|${meta.a.b}|$HOME|%{x}`}}})
	must.NoError(t, err)
	must.Eq(t, map[string]any{"n": 1.0, "args": []any{map[string]any{"k": "foo|foo|foo|${FOO}|dot|$HOME|%{x}"}}}, config)
	_, err = env.Config(map[string]any{"args": []any{"${meta.rack}"}})
	must.ErrorContains(t, err, "args: ${meta.rack}")
}

func TestExpansionIsBounded(t *testing.T) {
	doubling := map[string]string{"V64": "text"}
	for i := range 64 {
		doubling[fmt.Sprint("V", i)] = fmt.Sprintf("${V%d}${V%d}", i+1, i+1)
	}
	_, err := Build(source(doubling))
	must.ErrorContains(t, err, "add more than")
}
