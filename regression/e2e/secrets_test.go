package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// Every secret in these tests has this word, but for those that must have another form.
const planted = "planted"

// published gathers what is no place for a secret: logs, events, and what agents say of themselves, nodes and allocations.
func published(t *testing.T, c *harness.Cluster) map[string]string {
	texts := map[string]string{}
	get := func(a *harness.Agent, path string) {
		result := a.Run("operator", "api", path)
		must.StrContains(t, result.Stdout, "{", must.Sprint(result))
		texts[a.Name+" "+path] = result.Output()
	}
	stream := c.Spawn("operator", "api", "/v1/event/stream?index=1&namespace=*")
	c.Submit(harness.OneTask("the-last-event", "batch", "", harness.ShellTask("true")))
	stream.AwaitOutput("the-last-event")
	texts["the event stream"] = stream.Output()
	must.StrContains(t, stream.Output(), "NodeRegistration")

	get(c.Server(), "/v1/node/"+c.Clients()[0].AwaitNode("ready").ID)
	get(c.Server(), "/v1/allocations?task_states=true")
	get(c.Server(), "/v1/evaluations")
	for _, a := range c.Agents {
		get(a, "/v1/agent/self")
		texts["the log of "+a.Name] = a.Log()
		must.StrContains(t, a.Log(), "[DEBUG]")
	}
	return texts
}

func hasNone(t *testing.T, texts map[string]string, secrets ...string) {
	t.Helper()
	for where, text := range texts {
		for _, secret := range secrets {
			at := strings.Index(text, secret)
			test.Negative(t, at, test.Sprintf("%s has %q: %s", where, secret, text[max(at-200, 0):min(at+100, len(text))]))
		}
	}
}

// refusing stands in for a Consul or Vault that lets nobody in.
func refusing(t *testing.T) (address string) {
	server := &http.Server{Addr: fmt.Sprint("127.0.0.1:", harness.Port()), Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, "no entry")
	})}
	go func() { _ = server.ListenAndServe() }()
	t.Cleanup(func() { server.Close() })
	return server.Addr
}

func TestNoSecretIsPublished(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, TLS: true, ACLs: true, Config: fmt.Sprintf(`
		log_level = "TRACE"
		server { encrypt = %q }
		consul {
			address = %q
			token = "planted-consul-token"
			auth = "me:planted-consul-password"
			auto_advertise = true
		}
		vault {
			enabled = true
			address = "http://%[2]s"
			token = "planted-vault-token"
		}
		client {
			options {
				"fingerprint.denylist" = "env_aws"
				"consul.token" = "planted-option"
			}
		}`, gossipKey, refusing(t))})
	client, storage := c.Clients()[0], c.CSI()
	storage.Deploy(harness.CSISettings{Type: "monolith", Durable: true})
	volume := func(name string) string {
		return storage.VolumeFile(name, "single-node-writer", `secrets { key = "planted-csi" }`+"\n"+`mount_options { mount_flags = ["key=planted-flag"] }`)
	}
	c.MustRun("volume", "create", volume("db"))
	must.Zero(t, client.Run("var", "put", "nomad/jobs/web", "word=planted-variable").Code)
	must.Zero(t, client.Run("var", "put", "nomad/jobs/broken", "word=planted-variable").Code)
	job := func(name, group, expression string) string {
		return harness.OneTask(name, "service", group, harness.ShellTask("exec sleep 1000")+fmt.Sprintf(`
			identity { env = true }
			template {
				data = "WORD={{ with nomadVar \"nomad/jobs/%s\" }}{{ %s }}{{ end }}"
				destination = "secrets/env"
				env = true
			}`, name, expression))
	}
	c.Submit(job("web", harness.CSIVolumeBlock("db", "single-node-writer", ""), ".word"))
	c.Submit(job("broken", "", ".word.Value | parseInt"))
	web := c.AwaitAllocs(1, "web", "running")[0]
	c.AwaitAllocs(1, "broken", "failed")
	word, identity, _ := strings.Cut(c.MustRun("exec", web.ID, "/bin/sh", "-c", "echo -n $WORD $NOMAD_TOKEN # planted-argument").Stdout, " ")
	must.Eq(t, "planted-variable", word)
	awaitLog(c, client, "no entry")

	storage.Break("CreateVolume", harness.CSIFault{Code: "InvalidArgument"})
	var refusals strings.Builder
	for _, args := range [][]string{
		{"volume", "create", volume("other")},
		{"var", "put", "-check-index=1", "nomad/jobs/web", "word=planted-again"},
		{"var", "get", "-token=planted-token", "nomad/jobs/web"},
		{"var", "put", "no such path!", "word=planted-again"},
		{"operator", "gossip", "keyring", "install", "planted-key"},
		{"config", "validate", c.File("bad.hcl", "server { encrypt = \"planted\" }\nconsul { token = \"planted\\n\" }\ntls { key_file = \"-----BEGIN planted\" }")},
	} {
		result := c.Run(args...)
		must.Positive(t, result.Code, must.Sprint(result))
		refusals.WriteString(result.Stderr)
	}

	nodeSecret, err := os.ReadFile(filepath.Join(client.DataDir(), "client", "secret-id"))
	must.NoError(t, err)
	_, keyFile := c.Certificates.Pair("server")
	key, err := os.ReadFile(keyFile)
	must.NoError(t, err)
	texts := published(t, c)
	texts["an error"] = refusals.String()
	hasNone(t, texts, planted, gossipKey, harness.ManagementToken, identity, strings.TrimSpace(string(nodeSecret)), strings.Split(string(key), "\n")[1])
}

func TestNoRegistryPasswordIsPublished(t *testing.T) {
	t.Parallel()
	engine, registry := harness.Docker(t), harness.NewRegistry(t, "me:another")
	encoded := base64.StdEncoding.EncodeToString([]byte("me:planted-password"))
	file := filepath.Join(t.TempDir(), "auth.json")
	must.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry.Address, encoded), 0o600))
	c := harness.Start(t, harness.Layout{Combined: 1, Config: "log_level = \"TRACE\"\n" + engine.Config(fmt.Sprintf("auth { config = %q }", file))})
	c.Submit(harness.OneTask("web", "batch", "", fmt.Sprintf("driver = \"docker\"\nconfig { image = %q }", registry.Image("private"))))
	c.AwaitAllocs(1, "web", "failed")
	texts := published(t, c)
	must.StrContains(t, texts["the event stream"], "unauthorized")
	hasNone(t, texts, planted, encoded)
}
