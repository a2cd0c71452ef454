package driverconfig

import (
	"testing"

	"github.com/shoenig/test/must"
)

func TestExecAndJavaMistakesAreNamed(t *testing.T) {
	for wanted, config := range map[string]map[string]any{
		`"pid_mode" must be "private" or "host", not "own"`:      {"pid_mode": "own"},
		`"cap_add" names "fly", which is not a Linux capability`: {"cap_add": []any{"chown", "fly"}},
		`"cap_drop" must be a list of strings`:                   {"cap_drop": "all"},
		`"work_dir" must be an absolute path`:                    {"work_dir": "local"},
		`"image" is not a known key`:                             {"image": "x"},
	} {
		must.ErrorContains(t, Check(ExecName, config), wanted)
		must.ErrorContains(t, Check(JavaName, config), wanted)
	}
	must.EqError(t, Check(ExecName, nil), `exec config: "command" is required`)
	must.EqError(t, Check(JavaName, nil), `java config: "jar_path" or "class" is required`)
}

func TestExecReferencesAreJudgedOnceFilledIn(t *testing.T) {
	config := map[string]any{"command": "x", "ipc_mode": "${meta.a}", "cap_add": []any{"${meta.b}"}, "work_dir": "${NOMAD_TASK_DIR}"}
	must.NoError(t, Check(ExecName, config))
	_, err := DecodeExec(config)
	for _, key := range []string{"ipc_mode", "cap_add", "work_dir"} {
		must.ErrorContains(t, err, key)
	}
}

func TestDefaultCapabilitySet(t *testing.T) {
	const names = "audit_write, chown, dac_override, fowner, fsetid, kill, mknod, net_bind_service, setfcap, setgid, setpcap, setuid, sys_chroot"
	must.Eq(t, names, DefaultCapabilitySet.String())
}
