package peer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	vaultapi "github.com/hashicorp/vault/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// Vault is a real Vault of one test's own, in dev mode.
type Vault struct {
	// Client has the root token.
	*vaultapi.Client
	t         harness.T
	unsealKey string
	process   *os.Process
}

// StartVault starts Vault, or ends a test that cannot have one.
func StartVault(t harness.T) *Vault {
	t.Helper()
	harness.RequireProgram(t, "vault")
	harness.RequireSandbox(t)
	dir, err := os.MkdirTemp("", "vault")
	must.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	log, err := os.Create(filepath.Join(dir, "log"))
	must.NoError(t, err)
	defer log.Close()

	address := fmt.Sprintf("127.0.0.1:%d", harness.Port())
	cmd := exec.Command("vault", "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", "-dev-listen-address="+address)
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), fmt.Sprintf("VAULT_CLUSTER_ADDR=https://127.0.0.1:%d", harness.Port())}
	cmd.Stdout, cmd.Stderr = log, log
	must.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})

	v := &Vault{t: t, process: cmd.Process}
	for began := time.Now(); v.unsealKey == ""; time.Sleep(20 * time.Millisecond) {
		printed, _ := os.ReadFile(log.Name())
		must.Less(t, harness.Patience, time.Since(began), must.Sprint("Vault did not start: ", string(printed)))
		if found := regexp.MustCompile(`Unseal Key: (\S+)\n`).FindSubmatch(printed); found != nil {
			v.unsealKey = string(found[1])
		}
	}
	v.Client, err = vaultapi.NewClient(&vaultapi.Config{Address: "http://" + address})
	must.NoError(t, err)
	v.SetToken("root")
	return v
}

// Config is the HCL that makes an agent use this Vault.
func (v *Vault) Config() string {
	return fmt.Sprintf(`vault {
		enabled = true
		address = %q
		default_identity {
			aud = ["vault.io"]
			ttl = "1h"
		}
	}
	client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul" } }
	`, v.Address())
}

// Trust lets the cluster's workloads log in, by default with the role "default".
func (v *Vault) Trust(c *harness.Cluster) {
	v.Put("sys/policy/workloads", map[string]any{"policy": `path "*" { capabilities = ["read", "create", "update", "list"] }`})
	v.Put("sys/auth/jwt-nomad", map[string]any{"type": "jwt"})
	v.Put("auth/jwt-nomad/config", map[string]any{"jwks_url": c.Server().URL() + "/.well-known/jwks.json", "default_role": "default"})
	v.Role("default", map[string]any{"token_period": "1h"})
}

// Role adds a role that may read everything, with further settings.
func (v *Vault) Role(name string, settings map[string]any) {
	settings["role_type"], settings["bound_audiences"], settings["user_claim"], settings["token_policies"] = "jwt", "vault.io", "nomad_job_id", "workloads"
	v.Put("auth/jwt-nomad/role/"+name, settings)
}

// Put writes to a path, and fails the test on an error.
func (v *Vault) Put(path string, data map[string]any) {
	v.t.Helper()
	_, err := v.Logical().Write(path, data)
	must.NoError(v.t, err)
}

// Lookup returns what Vault knows of a token, or nil if it is not valid.
func (v *Vault) Lookup(token string) map[string]any {
	secret, err := v.Auth().Token().Lookup(token)
	if err != nil || token == "" {
		return nil
	}
	return secret.Data
}

// Kill starts an outage that does not end.
func (v *Vault) Kill() { must.NoError(v.t, v.process.Kill()) }

// Seal starts an outage, and Unseal ends it.
func (v *Vault) Seal() { must.NoError(v.t, v.Sys().Seal()) }

// Unseal undoes Seal.
func (v *Vault) Unseal() {
	_, err := v.Sys().Unseal(v.unsealKey)
	must.NoError(v.t, err)
}
