package java

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
)

func TestJVMIsAskedOnceAndNotAtFirst(t *testing.T) {
	home := t.TempDir()
	java := filepath.Join(home, "bin", "java")
	must.NoError(t, os.Mkdir(filepath.Dir(java), 0o755))
	must.NoError(t, os.WriteFile(home+"/release", []byte("IMPLEMENTOR=\"x\"\r\nJAVA_VERSION=\"21.0.1\"\r\n"), 0o644))
	const script = `#!/bin/sh
echo asked >>"$0.log"
printf 'Picked up JAVA_TOOL_OPTIONS: -Xss1m\nopenjdk version "21.0.1" 2023-10-17\nA runtime\nA VM\n' >&2`
	must.NoError(t, os.WriteFile(java, []byte(script), 0o755))

	var v versions
	first, err := v.of(t.Context(), java)
	must.NoError(t, err)
	must.Eq(t, map[string]string{versionAttribute: "21.0.1"}, first)
	must.FileNotExists(t, java+".log")
	for range 2 {
		later, err := v.of(t.Context(), java)
		must.NoError(t, err)
		must.Eq(t, map[string]string{versionAttribute: "21.0.1", "driver.java.runtime": "A runtime", "driver.java.vm": "A VM"}, later)
	}
	asked, err := os.ReadFile(java + ".log")
	must.NoError(t, err)
	must.Eq(t, "asked\n", string(asked))
}
