package program

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/keeper"
)

func TestUserFromNameService(t *testing.T) {
	bin := t.TempDir()
	for name, answer := range map[string]string{"getent": "ldap-user:*:5001:5002::/:/bin/sh", "id": "5002 5003"} {
		must.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho "+answer+"\n"), 0o755))
	}
	t.Setenv("PATH", bin)
	got, err := lookUpUser(t.Context(), "ldap-user")
	must.NoError(t, err)
	must.Eq(t, &keeper.User{UID: 5001, GID: 5002, Groups: []uint32{5002, 5003}}, got)
}
