package java

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestMain(m *testing.M) { keepertest.Main(m) }

// The suite runs scripts, so a shell stands in for the JVM. regression/isolation runs a real one.
func TestConformance(t *testing.T) {
	keepertest.NeedRoot(t)
	home := t.TempDir()
	must.NoError(t, os.Chmod(home, 0o755))
	must.NoError(t, os.WriteFile(filepath.Join(home, "java"), []byte("#!/bin/sh\nexec /bin/sh -c \"$2\"\n"), 0o755))
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	config := exec.Config{ChrootEnv: map[string]string{}}
	for _, path := range []string{home, "/bin", "/etc", "/lib", "/lib64", "/usr"} {
		config.ChrootEnv[path] = path
	}
	drivertest.Run(t, drivertest.Subject{
		Shell: func(script string) map[string]any { return map[string]any{"class": "Main", "args": []any{script}} },
		NewNode: func(t *testing.T) func() (driver.Driver, func()) {
			dir := keepertest.Dir(t)
			return func() (driver.Driver, func()) {
				client := keepertest.Open(t, dir)
				d, err := New(client, config)
				must.NoError(t, err)
				return d, func() { must.NoError(t, client.Close()) }
			}
		},
	})
}
