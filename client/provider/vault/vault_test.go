package vault

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
)

func TestAuthorityThatAppearsLateIsUsed(t *testing.T) {
	vault := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"version": "1.2.3"}`) }))
	defer vault.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	s := &server{Config: Config{Enabled: true, Endpoint: provide.Endpoint{Address: vault.URL, CAFile: authority}}}
	_, err := s.fingerprint(t.Context())
	must.ErrorContains(t, err, "ca.pem")

	must.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: vault.Certificate().Raw}), 0o600))
	found, err := s.fingerprint(t.Context())
	must.NoError(t, err)
	must.Eq(t, "1.2.3", found["vault.version"])
}
