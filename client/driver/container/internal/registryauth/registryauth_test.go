package registryauth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/internal/smallfile"
)

func TestAuthFile(t *testing.T) {
	const clean = `{
	"auths": {
		"https://index.docker.io/v1/": {"auth": "aHViOmE6Yg=="},
		"example.test": {"username": "whole", "password": "p"},
		"example.test/team": {"username": "team", "password": "p"}
	},
	"credHelpers": {"127.0.0.1:5000": "test"}
}
`
	helpers := t.TempDir()
	const helper = `#!/bin/sh
read server; test "$1-$server" = get-127.0.0.1:5000 && echo '{"Username": "me", "Secret": "s3cret"}'
`
	must.NoError(t, os.WriteFile(filepath.Join(helpers, "docker-credential-test"), []byte(helper), 0o755))
	t.Setenv("PATH", helpers)
	path := filepath.Join(t.TempDir(), "config.json")
	lookUp := func(text, image string) (string, error) {
		must.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		named, err := reference.ParseNormalizedNamed(image)
		must.NoError(t, err)
		auth, err := fromAuthFile(t.Context(), path, named)
		return auth.Username + " " + auth.Password, err
	}
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n")} {
		for image, want := range map[string]string{
			"redis": "hub a:b", "example.test/team/a": "team p", "example.test/teams": "whole p",
			"example.test.other/a": " ", "127.0.0.1:5000/a": "me s3cret",
		} {
			got, err := lookUp(text, image)
			must.NoError(t, err)
			must.Eq(t, want, got)
		}
	}
	for text, want := range map[string]string{"": "not JSON", clean[:40]: "not JSON", clean + strings.Repeat(" ", smallfile.Limit): "1 MiB"} {
		_, err := lookUp(text, "redis")
		must.ErrorContains(t, err, want)
	}
}
