package templates

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// vaultProxy adds a token to requests that have none, as a Vault agent does, and notes the namespaces of the others.
type vaultProxy struct {
	*peer.Vault
	seen sync.Map
}

func (p *vaultProxy) config(t *testing.T) string {
	behind, err := url.Parse(p.Address())
	must.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.seen.Store(r.Header.Get("X-Vault-Namespace")+" "+r.URL.Path, true)
		if r.Header.Del("X-Vault-Namespace"); r.Header.Get("X-Vault-Token") == "" {
			r.Header.Set("X-Vault-Token", p.Token())
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(p.Config(), p.Address(), server.URL, 1)
}

func (p *vaultProxy) saw(namespace, path string) bool {
	_, found := p.seen.Load(namespace + " /v1/" + path)
	return found
}

func TestTemplatesFollowTheirTasksCredentials(t *testing.T) {
	t.Parallel()
	vault := &vaultProxy{Vault: peer.StartVault(t)}
	r := newRig(t, "", vault.config(t)+`log_level = "TRACE"`)
	vault.Trust(r.Cluster)
	vault.Role("short", map[string]any{"token_period": "2s"})
	vault.Put("sys/mounts/kv", map[string]any{"type": "kv"})
	vault.Put("kv/app", map[string]any{"k": "sesame-1", "ttl": "1s"})
	r.put("web", "hunter-1")
	secret := block("secrets/a", `{{ (secret "kv/app").Data.k }}`, `change_mode = "noop"`)
	body := r.Probe(harness.Probe{Name: "web"}) + "vault {\nrole = \"short\"\nnamespace = \"team\"\nchange_mode = \"noop\"\n}\nidentity { file = true }\n" +
		secret + block("secrets/b", item("web"), `change_mode = "noop"`)
	web := r.run("web", "", body)
	r.probe("plain", secret).awaitFile("secrets/a", "sesame-1")
	r.AwaitEvent("web", harness.Started)
	r.Await("a renewal", func() bool { return vault.saw("team", "auth/token/renew-self") })
	must.True(t, vault.saw("team", "auth/jwt-nomad/login") && vault.saw("team", "kv/app") && vault.saw("", "kv/app"))
	must.False(t, vault.saw("", "auth/jwt-nomad/login") || vault.saw("", "auth/token/renew-self"))

	// Neither an update in place nor a revoked token cuts them off.
	r.Submit(harness.OneTask("web", "service", `shutdown_delay = "1ms"`, body))
	first := web.read("secrets/vault_token")
	vault.Put("auth/token/revoke", map[string]any{"token": first})
	vault.Put("kv/app", map[string]any{"k": "sesame-2", "ttl": "1s"})
	web.awaitFile("secrets/a", "sesame-2")
	r.put("web", "hunter-2")
	web.awaitFile("secrets/b", "hunter-2")
	must.Eq(t, 1, web.count(harness.Started))

	shown := r.Server().Log()
	for _, path := range []string{"allocation/" + web.alloc, "job/web", "job/web/allocations", "node/" + r.Server().AwaitNode("ready").ID + "/allocations"} {
		shown += r.MustRun("operator", "api", "/v1/"+path).Stdout
	}
	for _, hidden := range []string{"sesame-", "hunter-", first, web.read("secrets/vault_token"), web.read("secrets/nomad_token")} {
		must.StrNotContains(t, shown, hidden)
	}
}

func TestSecretsAreBackInMemoryAfterAReboot(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	vault := peer.StartVault(t)
	r := rig{harness.Start(t, harness.Layout{Servers: 1, Clients: 1, Config: vault.Config()}), t}
	vault.Trust(r.Cluster)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "key") }))
	defer files.Close()
	starts, client := r.File("starts", ""), r.Clients()[0]
	web := r.run("web", "", `vault {}
		identity { file = true }
		restart {
			attempts = 1
			delay    = "10ms"
		}
		artifact {
			source      = "`+files.URL+`/downloaded"
			destination = "secrets"
		}
		`+block("local/in", "one", "once = true")+
		block("secrets/env", `FROM={{ file "local/in" }}`, "env = true", `change_mode = "noop"`, `wait { min = "1ms" }`)+
		harness.ShellTask(`echo $FROM $(ls secrets) >>`+starts+`; exec sleep 600`))
	awaitStart := func(from string) {
		r.Await("a start with "+from, func() bool {
			text, _ := os.ReadFile(starts)
			return strings.Contains(string(text), from+" api.sock downloaded env nomad_token vault_token\n")
		})
	}
	awaitStart("one")
	r.AwaitAllocs(1, "web", "running")

	dir := client.DataDir() + "/alloc/" + web.alloc + "/main/"
	dropMemory := func() {
		client.PowerOff()
		for _, name := range []string{"secrets", "private"} {
			must.NoError(t, syscall.Unmount(dir+name, syscall.MNT_DETACH))
			onDisk, err := os.ReadDir(dir + name)
			must.NoError(t, err)
			must.SliceEmpty(t, onDisk)
		}
	}
	dropMemory()
	// Without its servers the task does not start, but its template is rendered.
	must.NoError(t, os.WriteFile(dir+"local/in", []byte("two"), 0o644))
	r.Server().Pause()
	client.Launch()
	r.Await("the template", func() bool {
		_, err := os.Stat(dir + "secrets/env")
		return err == nil
	})
	r.Server().Resume()
	awaitStart("two")
	dropMemory()
}
