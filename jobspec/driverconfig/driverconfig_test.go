package driverconfig

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestDecodeRawExec(t *testing.T) {
	got, err := DecodeRawExec(map[string]any{
		"command":        "/bin/echo",
		"args":           []any{"a b", 10.0, 0.5, 1e9, true, 7},
		"work_dir":       "/srv",
		"oom_score_adj":  500.0,
		"denied_envvars": []string{"AWS_*"},
	})
	must.NoError(t, err)
	must.Eq(t, RawExec{
		Command:       "/bin/echo",
		Args:          []string{"a b", "10", "0.5", "1000000000", "true", "7"},
		WorkDir:       "/srv",
		OOMScoreAdj:   500,
		DeniedEnvvars: []string{"AWS_*"},
	}, got)
}

func TestNullIsLeftOut(t *testing.T) {
	got, err := DecodeRawExec(map[string]any{"command": "x", "args": nil, "work_dir": nil, "oom_score_adj": nil})
	must.NoError(t, err)
	must.Eq(t, RawExec{Command: "x"}, got)
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		key   string
		value any
		want  string
	}{
		{"command", nil, `"command" is required`},
		{"command", "", `"command" is required`},
		{"command", []any{"ls"}, `"command" must be a string, not a list`},
		{"command", "a\x00b", `"command" must not contain a NUL byte`},
		{"args", "-l", `"args" must be a list of strings, not a string`},
		{"args", []any{"a", nil}, `"args" element 2 must be a string, not null`},
		{"args", []map[string]any{{}}, `"args" must be a list of strings, not a block or map`},
		{"work_dir", "local", `"work_dir" must be an absolute path`},
		{"oom_score_adj", -1.0, `"oom_score_adj" must be a whole number from 0 to 1000`},
		{"oom_score_adj", 1001.0, `"oom_score_adj" must be a whole number`},
		{"oom_score_adj", 1.5, `"oom_score_adj" must be a whole number`},
		{"cgroup_v1_override", []any{}, `"cgroup_v1_override" is not supported`},
		{"cgroup_v2_override", "x", `"cgroup_v2_override" is not supported`},
		{"comand", "x", `"comand" is not a known key`},
		{"Args", nil, `"Args" is not a known key`},
	} {
		config := map[string]any{"command": "x"}
		config[c.key] = c.value
		must.ErrorContains(t, Check("raw_exec", config), c.want)
		_, err := DecodeRawExec(config)
		must.ErrorContains(t, err, c.want)
	}
}

func TestEveryMistakeIsReported(t *testing.T) {
	err := Check("raw_exec", map[string]any{"comand": "x", "arg": "y"})
	for _, key := range []string{`"command"`, `"comand"`, `"arg"`} {
		must.ErrorContains(t, err, key)
	}
}

func TestReferencesPassOnlyBeforeInterpolation(t *testing.T) {
	for _, key := range []string{"work_dir", "oom_score_adj"} {
		config := map[string]any{"command": "${NOMAD_TASK_DIR}/run", key: "${meta.value}"}
		must.NoError(t, Check("raw_exec", config))
		_, err := DecodeRawExec(config)
		must.ErrorContains(t, err, key)
	}
}

func TestOtherDriversAreNotJudged(t *testing.T) {
	must.NoError(t, Check("qemu", map[string]any{"anything": 1.0}))
}
