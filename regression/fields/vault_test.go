package fields

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	vaultapi "github.com/hashicorp/vault/api"

	"github.com/drover/drover/regression/harness"
)

func TestVaultFields(t *testing.T) {
	t.Parallel()
	harness.RequireSandbox(t)
	vault := startVault(t)
	config := block("vault", "enabled = true", `address = "`+vault.url+`"`, block("default_identity", `aud = ["vault.io"]`, `ttl = "1h"`)) +
		`client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul" } }`
	w := &world{Cluster: harness.Start(t, harness.Layout{Combined: 1, Config: config, ClientConfig: roomy}), vault: vault}
	w.prove(t, vaultProofs)
}

var vaultProofs = []proof{
	{field: "Vault.Role", task: block("vault", `«role = "shop"¦»`), script: "echo $VAULT_TOKEN", see: printed, want: `@ID/role=«shop¦»/namespace=/\d+`},
	{field: "Vault.Namespace", task: block("vault", `«namespace = "team"¦»`), script: "echo $VAULT_TOKEN", see: printed, want: `@ID/role=/namespace=«team¦»/\d+`},
	{field: "Vault.Env", task: block("vault", "«env = false¦»"), script: "echo token=$VAULT_TOKEN", see: printed, want: "token=«¦@ID/.*»"},
	{field: "Vault.DisableFile", task: block("vault", "«disable_file = true¦»"), script: "echo token=$(cat secrets/vault_token)", see: printed, want: "token=«¦@ID/.*»"},
	{field: "Vault.ChangeMode", task: block("vault", `role = "expiring"`, `«change_mode = "signal"¦»`), script: listens, see: printed, want: "started( «HUP¦started»)+"},
	{field: "Vault.ChangeSignal", task: block("vault", `role = "expiring"`, `change_mode = "signal"`, `«change_signal = "SIGUSR1"¦»`), script: listens, see: printed, want: "started( «USR1¦HUP»)+"},
	{field: "Vault.AllowTokenExpiration", task: block("vault", `role = "renewable"`, noop, "«allow_token_expiration = true¦»"), script: starts, see: both(printed, renewed), want: "started«¦ renewed»"},
}

// A vaultMock gives out tokens that tell how they were asked for. Vault's open edition has no namespaces.
// Tokens of the roles "expiring" and "renewable" last 4 seconds, and others an hour.
type vaultMock struct {
	url string
	// renewals has the jobs that have renewed a token as its keys.
	renewals sync.Map
}

func startVault(t *testing.T) *vaultMock {
	vault, mux := new(vaultMock), http.NewServeMux()
	grant := func(w http.ResponseWriter, token string) {
		auth := &vaultapi.SecretAuth{ClientToken: token, LeaseDuration: 3600, Renewable: !strings.Contains(token, "expiring")}
		if strings.Contains(token, "expiring") || strings.Contains(token, "renewable") {
			auth.LeaseDuration = 4
		}
		_ = json.NewEncoder(w).Encode(vaultapi.Secret{Auth: auth})
	}
	var logins atomic.Int64
	mux.HandleFunc("/v1/auth/jwt-nomad/login", func(w http.ResponseWriter, r *http.Request) {
		var login struct{ Role, JWT string }
		_ = json.NewDecoder(r.Body).Decode(&login)
		job := strings.Trim(claim(login.JWT, "nomad_job_id"), `"`)
		grant(w, fmt.Sprintf("%s/role=%s/namespace=%s/%d", job, login.Role, r.Header.Get("X-Vault-Namespace"), logins.Add(1)))
	})
	mux.HandleFunc("/v1/auth/token/renew-self", func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("X-Vault-Token")
		job, _, _ := strings.Cut(token, "/")
		vault.renewals.Store(job, true)
		grant(w, token)
	})
	mux.HandleFunc("/v1/sys/seal-status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(vaultapi.SealStatusResponse{Initialized: true, Version: "1.21.0", ClusterID: "mock", ClusterName: "mock"})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	vault.url = server.URL
	return vault
}

func renewed(r *run) string {
	if _, has := r.vault.renewals.Load(r.id); has {
		return "renewed"
	}
	return ""
}
