package templates

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

const (
	leaseTerm = 10 * time.Second
	signal    = `change_mode = "signal"`
)

// broker stands for a RabbitMQ, in which Vault makes a user for each lease.
type broker struct {
	mu   sync.Mutex
	live map[string]bool
}

func (b *broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A real one is slower than a task's restart.
	time.Sleep(200 * time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	if strings.HasPrefix(r.URL.Path, "/api/users/") {
		b.live[path.Base(r.URL.Path)] = r.Method == http.MethodPut
	}
	w.WriteHeader(http.StatusNoContent)
}

func (b *broker) knows(user string) (live bool, everMade int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.live[user], len(b.live)
}

func withVault(t *testing.T) (rig, *peer.Vault) {
	vault := peer.StartVault(t)
	r := newRig(t, `vault_retry { max_backoff = "200ms" }`, vault.Config())
	vault.Trust(r.Cluster)
	return r, vault
}

func addBroker(t *testing.T, vault *peer.Vault, maxTTL time.Duration) *broker {
	b := &broker{live: map[string]bool{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	vault.Put("sys/mounts/mq", map[string]any{"type": "rabbitmq"})
	vault.Put("mq/config/connection", map[string]any{"connection_uri": server.URL, "username": "u", "password": "p", "verify_connection": false})
	vault.Put("mq/config/lease", map[string]any{"ttl": leaseTerm.String(), "max_ttl": maxTTL.String()})
	vault.Put("mq/roles/app", map[string]any{"tags": "app"})
	return b
}

const credentials = `{{ with secret "mq/creds/app" }}{{ .Data.username }} {{ .Data.password }}{{ end }}`

func TestLeaseOutlivesTheAgent(t *testing.T) {
	t.Parallel()
	r, vault := withVault(t)
	mq := addBroker(t, vault, time.Hour)
	r.put("web", "one")
	web := r.probe("web", "vault {}", block("secrets/a", credentials, signal), block("secrets/b", credentials+" "+item("web"), signal))
	r.AwaitEvent("web", harness.Started)
	first := web.read("secrets/a")
	must.Eq(t, first+" one", web.read("secrets/b"))
	user, password, _ := strings.Cut(first, " ")

	r.Server().Restart()
	r.AwaitReady()
	must.False(t, r.Within(leaseTerm+2*time.Second, func() bool {
		live, made := mq.knows(user)
		return !live || made > 1 || web.count(harness.Signalled) > 0
	}))
	states, err := filepath.Glob(filepath.Join(r.Server().DataDir(), "client", "*.db"))
	must.NoError(t, err)
	must.SliceNotEmpty(t, states)
	for _, state := range states {
		content, err := os.ReadFile(state)
		must.NoError(t, err)
		must.False(t, strings.Contains(string(content), password))
	}

	// The agent no longer knows the secret, so both files get a new one.
	r.put("web", "two")
	r.AwaitEvent("web", harness.Signalled)
	must.NotEq(t, first, web.read("secrets/a"))
	must.Eq(t, web.read("secrets/a")+" two", web.read("secrets/b"))
}

func TestSecretIsReplacedWhenItsLeaseEnds(t *testing.T) {
	t.Parallel()
	r, vault := withVault(t)
	addBroker(t, vault, leaseTerm+2*time.Second)
	web := r.probe("web", "vault {}", block("secrets/a", credentials, signal), block("secrets/b", credentials, signal))
	r.AwaitEvent("web", harness.Started)
	first := web.read("secrets/a")
	r.AwaitEvent("web", harness.Signalled)
	second := web.read("secrets/a")
	must.NotEq(t, first, second)
	must.Eq(t, second, web.read("secrets/b"))

	r.Server().Kill()
	vault.Put("sys/leases/revoke-prefix/mq/creds/app", map[string]any{"sync": true})
	r.Server().Start()
	r.Await("a third secret", func() bool { return web.read("secrets/a") != second && web.count(harness.Signalled) > 1 })
}

func TestRestartForANewTokenBringsItsSecrets(t *testing.T) {
	t.Parallel()
	r, vault := withVault(t)
	addBroker(t, vault, time.Hour)
	vault.Role("capped", map[string]any{"token_ttl": "8s", "token_max_ttl": "8s"})
	web := r.run("web", "", `vault { role = "capped" }`+"\n"+block("secrets/a", credentials+"\n")+
		harness.ShellTask("cat secrets/a >>local/starts; exec sleep 600"))
	var starts []string
	r.Await("a second start", func() bool {
		starts = strings.Split(web.read("local/starts"), "\n")
		return len(starts) > 2
	})
	must.NotEq(t, starts[0], starts[1])
}

func TestVaultOutageSparesTheTask(t *testing.T) {
	t.Parallel()
	r, vault := withVault(t)
	vault.Put("sys/mounts/kv", map[string]any{"type": "kv"})
	vault.Put("kv/app", map[string]any{"k": "one", "ttl": "1s"})
	vault.Put("secret/data/app", map[string]any{"data": map[string]any{"k": "v2"}})
	vault.Put("sys/mounts/pki", map[string]any{"type": "pki"})
	vault.Put("pki/root/generate/internal", map[string]any{"common_name": "ca", "key_type": "ec", "ttl": "24h"})
	vault.Put("pki/roles/app", map[string]any{"allow_any_name": true, "key_type": "ec", "ttl": "1h"})
	web := r.probe("web", "vault {}",
		block("secrets/a", `{{ (secret "kv/app").Data.k }} {{ (secret "secret/app").Data.data.k }} {{ secrets "kv/" }}`, signal),
		block("secrets/cert", `{{ with pkiCert "pki/issue/app" "common_name=web" }}{{ .Cert }}{{ end }}`),
		block("secrets/token", `{{ env "VAULT_TOKEN" }}`))
	started := r.AwaitEvent("web", harness.Started)
	must.Eq(t, "one v2 [app]", web.read("secrets/a"))
	must.StrContains(t, web.read("secrets/cert"), "BEGIN CERTIFICATE")
	must.NotNil(t, vault.Lookup(web.read("secrets/token")))

	vault.Seal()
	must.StrContains(t, web.awaitEvent("Retrying: cannot read vault.read(kv/app) from Vault"), "sealed")
	r.Server().Restart()
	r.AwaitReady()
	vault.Unseal()
	r.Await("Vault to take a write", func() bool {
		_, err := vault.Logical().Write("kv/app", map[string]any{"k": "two"})
		return err == nil
	})
	r.AwaitEvent("web", harness.Signalled)
	must.Eq(t, "two v2 [app]", web.read("secrets/a"))
	must.True(t, started.Alive())
}

func TestSecretWithoutVaultBlock(t *testing.T) {
	t.Parallel()
	r := newRig(t, "vault_retry {\nattempts = 1\nbackoff = \"10ms\"\n}", "")
	r.probe("web", block("secrets/a", credentials)).awaitEvent("Template failed: secrets/a: gave up after 1 retries: " +
		"cannot read vault.read(mq/creds/app) from Vault: the task has no Vault token; it needs a vault block")
}
