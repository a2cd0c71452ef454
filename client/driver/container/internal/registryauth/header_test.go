package registryauth

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

func TestPartialAndMissingCredentials(t *testing.T) {
	dir := t.TempDir()
	const helper = "#!/bin/sh\necho credentials not found in native keychain; exit 1\n"
	must.NoError(t, os.WriteFile(filepath.Join(dir, "docker-credential-empty"), []byte(helper), 0o755))
	t.Setenv("PATH", dir)
	settings := &plugin.Config{AuthFile: filepath.Join(dir, "config.json"), AuthHelper: "empty"}
	must.NoError(t, os.WriteFile(settings.AuthFile, []byte(`{"auths": {"other.test": {"username": "a"}}, "credsStore": "empty"}`), 0o600))

	task := &driverconfig.Container{Image: "example.test/public"}
	header, err := Header(t.Context(), task, settings)
	must.NoError(t, err)
	must.Eq(t, "", header)

	task.Auth.Password = "token"
	header, err = Header(t.Context(), task, settings)
	must.NoError(t, err)
	auth, err := authconfig.Decode(header)
	must.NoError(t, err)
	must.Eq(t, "token", auth.Password)
}
