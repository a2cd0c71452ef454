//go:build regression

package takeover

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// trusted is a cluster whose workloads log in to Vault and Consul.
type trusted struct {
	*cluster
	consul *peer.Consul
	vault  *peer.Vault
	node   *harness.Agent
}

func startTrusted(t *testing.T) *trusted {
	harness.Upstream(t)
	consul, vault := peer.StartConsulForLogin(t), peer.StartVault(t)
	c := &trusted{consul: consul, vault: vault, cluster: startUpstream(t, harness.Layout{
		Combined: 1, Servers: 2, ACLs: true,
		Config: vault.Config() + fmt.Sprintf(`consul {
			address = %q
			token = %q
			service_identity { aud = ["consul.io"], ttl = "1h" }
			task_identity { aud = ["consul.io"], ttl = "1h" }
		}
		server { oidc_issuer = "https://nomad.example" }
		client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" } }`, consul.Address, peer.ConsulRootToken),
		ClientConfig: `consul { auto_advertise = true }
		client { template { wait { min = "50ms", max = "1s" } } }`,
	})}
	c.node = c.Clients()[0]
	consul.Trust(c.Cluster, "nomad-workloads", "consul.io")
	policy, _, err := consul.ACL().PolicyReadByName("nomad-workloads-tasks", nil)
	must.NoError(t, err)
	policy.Rules += `
		service_prefix "" { policy = "read" }
		node_prefix "" { policy = "read" }`
	_, _, err = consul.ACL().PolicyUpdate(policy, nil)
	must.NoError(t, err)
	vault.Trust(c.Cluster)
	vault.Role("default", map[string]any{"token_period": 0, "token_ttl": "1h"})
	vault.Put("sys/mounts/pki", map[string]any{"type": "pki"})
	vault.Put("pki/root/generate/internal", map[string]any{"common_name": "ca", "ttl": "100h", "key_type": "ec"})
	vault.Put("pki/roles/any", map[string]any{"allow_any_name": true, "key_type": "ec", "generate_lease": true})
	return c
}

// put gives the value to a variable, a key and a secret of that name.
func (c *trusted) put(name, value string) {
	c.t.Helper()
	c.putInPeers(name, value)
	c.putVariable(name, value)
}

func (c *trusted) putInPeers(name, value string) {
	c.t.Helper()
	_, err := c.consul.KV().Put(&consulapi.KVPair{Key: name, Value: []byte(value)}, nil)
	must.NoError(c.t, err)
	c.vault.Put("secret/data/"+name, map[string]any{"data": map[string]any{"v": value}})
}

func (c *trusted) putVariable(name, value string) {
	c.t.Helper()
	path := map[string]string{"same": "nomad/jobs", "gap": "nomad/jobs/app", "later": "nomad/jobs/app/web"}[name]
	c.Await("the variable "+name, func() bool {
		_, _, err := c.Agent("server1").API().Variables().Update(&api.Variable{Path: path, Items: api.VariableItems{"v": value}}, nil)
		return err == nil
	})
}

func (c *trusted) path(of harness.Event, name string) string {
	return filepath.Join(c.node.DataDir(), "alloc", of.Alloc, of.Probe, name)
}

func (c *trusted) read(of harness.Event, name string) string {
	content, _ := os.ReadFile(c.path(of, name))
	return string(content)
}

func (c *trusted) signals(probe string) (all []syscall.Signal) {
	for _, event := range c.Journal().Find(probe, harness.Signalled) {
		all = append(all, syscall.Signal(event.Signal))
	}
	return all
}

func signalling(name, signal, data string) string {
	return fmt.Sprintf("template {\ndestination = \"local/%s\"\ndata = %q\nchange_mode = \"signal\"\nchange_signal = %q\nsplay = \"1ms\"\n}\n", name, data, signal)
}

const (
	restless = ` {{ timestamp }} {{ sprig_randInt 0 999999999 }} {{ env "attr.nomad.version" }} [{{ env "NOMAD_UNIX_ADDR" }}]`
	issued   = `{{ with secret "pki/issue/any" "common_name=a" "ttl=1h" }}`
	natives  = `{{ range nomadService "native" }}{{ toJSON . }}{{ end }} {{ range nomadService 2 "key" "native" }}{{ .ID }} {{ end }}` +
		`{{ range nomadService "portless" }}{{ toJSON . }}{{ end }}`
)

// steadyTemplates read nothing that the test changes.
var steadyTemplates = map[string]string{
	"key":      `{{ key "same" }}` + restless,
	"variable": `{{ with nomadVar "nomad/jobs" }}{{ .v }}{{ end }}` + restless,
	"secret":   `{{ with secret "secret/data/same" }}{{ .Data.data.v }}{{ end }}` + restless,
	"clock":    restless,
	"cert":     `{{ with pkiCert "pki/issue/any" "common_name=b" "ttl=1h" }}{{ .Cert }}{{ .Key }}{{ end }}{{ key "same" }}`,
	"leased":   issued + `{"serial":"{{ .Data.serial_number }}","k":"{{ key "same" }}","key":"{{ base64Encode .Data.private_key }}"}{{ end }}`,
	"services": `{{ range service "front|any" }}{{ .ID }} {{ .Address }}:{{ .Port }} {{ .ServiceMeta }}{{ end }}`,
	"natives":  natives,
}

func (c *trusted) appJob() string {
	steady := ""
	for name, data := range steadyTemplates {
		steady += signalling(name, "SIGHUP", data)
	}
	const tcpCheck = "check {\ntype = \"tcp\"\ninterval = \"1s\"\ntimeout = \"30s\"\ncheck_restart {\nlimit = 1\ngrace = \"1h\"\n}\n}"
	return `job "app" {
	group "web" {
		consul {}
		network {
			port "http" {}
		}
		service {
			name = "front"
			port = "http"
			` + tcpCheck + `
			check {
				name = "script"
				type = "script"
				task = "steady"
				command = "/bin/cat"
				args = ["` + c.File("output", "upstream") + `"]
				interval = "1s"
				timeout = "30s"
			}
		}
		service { name = "bare" }
		task "steady" {
			` + c.Probe(harness.Probe{Name: "steady", Port: "http"}) + steady + `
			` + signalling("later", "SIGUSR2", `{{ with nomadVar "nomad/jobs/app/web" }}{{ .v }}{{ end }} {{ key "later" }}`) + `
			template {
				destination = "secrets/env"
				data = "FROM_TEMPLATE={{ key \"same\" }}"
				env = true
			}
			service {
				name = "back-${NOMAD_TASK_NAME}"
				port = "http"
				tags = ["${FROM_TEMPLATE}"]
				enable_tag_override = true
				` + tcpCheck + `
			}
			vault {}
			identity {
				env = true
				file = true
			}
			identity {
				name = "long"
				aud = ["x"]
				ttl = "1h"
				env = true
				file = true
				change_mode = "restart"
			}
		}
		task "changing" {
			` + c.Probe(harness.Probe{Name: "changing"}) + `
			vault { disable_file = true }
			` + signalling("key", "SIGHUP", `{{ timestamp }},{{ key "gap" }},`+issued+`{{ .Data.serial_number }}{{ end }}`) + `
			` + signalling("serial", "SIGHUP", issued+`{{ .Data.serial_number }}{{ end }}`) + `
			` + signalling("secret", "SIGHUP", `{{ with secret "secret/data/gap" }}{{ .Data.data.v }}{{ end }}`+restless) + `
			` + signalling("variable", "SIGUSR1", `{{ with nomadVar "nomad/jobs/app" }}{{ .v }}{{ end }}`+restless) + `
		}
	}
	}`
}

func (c *trusted) nativeJob() string {
	return `job "native" {
	group "a group" {
		count = 3
		network {
			port "http" {}
		}
		service {
			name = "native"
			provider = "nomad"
			port = "http"
			tags = ["b", "a"]
			check {
				type = "tcp"
				interval = "1s"
				timeout = "30s"
			}
		}
		task "native" {
			` + c.Probe(harness.Probe{Name: "native", Port: "http"}) + `
			service {
				name = "portless"
				provider = "nomad"
			}
			identity {
				name = "short"
				aud = ["x"]
				ttl = "10s"
				file = true
			}
		}
	}
	}`
}

func describeInstances(entries []*consulapi.ServiceEntry, withStatus bool) (text string) {
	for _, entry := range entries {
		s := entry.Service
		text += fmt.Sprintln(s.ID, s.Address, s.Port, s.Tags, s.CreateIndex)
		for _, check := range entry.Checks {
			if text += " " + check.CheckID; withStatus {
				text += "=" + check.Status
			}
		}
	}
	return text
}

// watchConsul follows services with blocking queries. The result fails the test if one has changed.
func (c *trusted) watchConsul(withStatus bool, names ...string) (end func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var watchers sync.WaitGroup
	for _, name := range names {
		before := describeInstances(c.consul.Instances(name), withStatus)
		must.NotEq(c.t, "", before, must.Sprint(name))
		watchers.Go(func() {
			for index := uint64(0); ; {
				entries, meta, err := c.consul.Health().Service(name, "", false, (&consulapi.QueryOptions{WaitIndex: index}).WithContext(ctx))
				if ctx.Err() != nil {
					return
				} else if now := describeInstances(entries, withStatus); err != nil || now != before {
					c.t.Errorf("service %s went from\n%s\nto\n%s\n%v", name, before, now, err)
					return
				}
				index = meta.LastIndex
			}
		})
	}
	end = func() {
		cancel()
		watchers.Wait()
	}
	c.t.Cleanup(end)
	return end
}

func (c *trusted) awaitScript(output string) {
	c.t.Helper()
	c.File("output", output)
	c.Await("the script check to say "+output, func() bool {
		checks, _ := c.consul.Agent().ChecksWithFilter(`Name == "script" and Output == "` + output + `"`)
		return len(checks) == 1
	})
}

func (c *trusted) nativeServices() (all []api.ServiceRegistration) {
	c.t.Helper()
	for _, name := range []string{"native", "portless"} {
		found, _, err := c.API().Services().Get(name, nil)
		must.NoError(c.t, err)
		for _, one := range found {
			one.CreateIndex, one.ModifyIndex, one.Tags = 0, 0, append([]string{}, one.Tags...)
			all = append(all, *one)
		}
	}
	return all
}

// lastingClaims leaves out what differs in each token.
func lastingClaims(t *testing.T, token string) (claims map[string]any) {
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	must.NoError(t, err)
	must.NoError(t, json.Unmarshal(payload, &claims))
	for _, name := range []string{"jti", "iat", "nbf", "exp"} {
		delete(claims, name)
	}
	return claims
}

func (c *trusted) askTaskAPI(of harness.Event, token string) int {
	c.t.Helper()
	// The socket's own path is too long.
	dir, err := os.Open(c.path(of, "secrets"))
	must.NoError(c.t, err)
	defer dir.Close()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/api.sock", dir.Fd()))
	}}}
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "http://localhost/v1/var/nomad/jobs/app", nil)
	must.NoError(c.t, err)
	request.Header.Set("X-Nomad-Token", token)
	response, err := client.Do(request)
	must.NoError(c.t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestTokensTemplatesAndServicesCarryOn(t *testing.T) {
	t.Parallel()
	c := startTrusted(t)
	for _, name := range []string{"same", "gap", "later"} {
		c.put(name, "one")
	}
	c.Submit(c.nativeJob())
	native := c.AwaitEvents(3, "native", harness.Started)
	c.Await("the native services", func() bool { return len(c.nativeServices()) == 6 })
	c.Submit(c.appJob())
	steady, changing := c.AwaitEvent("steady", harness.Started), c.AwaitEvent("changing", harness.Started)
	c.Await("the checks to pass", func() bool { return len(c.consul.Passing("front"))+len(c.consul.Passing("back-steady")) == 2 })
	back := c.consul.Instances("back-steady")[0]
	back.Service.Tags = []string{"edited"}
	_, err := c.consul.Catalog().Register(&consulapi.CatalogRegistration{Node: back.Node.Node, SkipNodeUpdate: true, Service: back.Service}, nil)
	must.NoError(t, err)

	endWatch := c.watchConsul(true, "front", "back-steady", "bare")
	endAgentWatch := c.watchConsul(false, "nomad", "nomad-client")
	registered, upstreamLogins, vaultToken := c.nativeServices(), c.consul.Logins(), c.read(steady, "secrets/vault_token")

	c.takeover()
	c.node.Kill()
	// Upstream renders anew, and signals, whenever time and chance allow.
	kept := map[string]string{}
	for _, name := range []string{"env", "nomad_token", "nomad_long.jwt", "vault_token", "consul_token"} {
		kept["secrets/"+name] = c.read(steady, "secrets/"+name)
	}
	for name := range steadyTemplates {
		kept["local/"+name] = c.read(steady, "local/"+name)
	}
	shortToken := c.read(native[0], "secrets/nomad_short.jwt")
	c.put("gap", "two")
	c.vault.Put("auth/token/renew", map[string]any{"token": vaultToken, "increment": "10m"})
	signalsBefore := len(c.signals("steady"))
	c.swap(c.node)

	// No server of Drover answers yet.
	c.awaitScript("alone")
	c.Await("the Vault token's renewal", func() bool {
		left, _ := c.vault.Lookup(vaultToken)["ttl"].(json.Number).Int64()
		return left > 1800
	})
	c.Await("the changes of the gap", func() bool {
		key := strings.Split(c.read(changing, "local/key"), ",")
		return len(key) == 3 && key[1] == "two" && key[2] == c.read(changing, "local/serial") &&
			strings.HasPrefix(c.read(changing, "local/secret"), "two") && slices.Contains(c.signals("changing"), syscall.SIGHUP)
	})
	c.node.Kill()
	c.node.Launch()
	c.awaitScript("again")

	c.swap(c.Agent("server1"), c.Agent("server2"))
	c.awaitTakenOver()
	c.Await("the variable that changed in the gap", func() bool {
		return strings.HasPrefix(c.read(changing, "local/variable"), "two") && slices.Contains(c.signals("changing"), syscall.SIGUSR1)
	})
	c.put("later", "two")
	c.Await("a later change", func() bool {
		return c.read(steady, "local/later") == "two two" && len(c.signals("steady")) > signalsBefore
	})
	c.Await("the short identity's renewal", func() bool { return c.read(native[0], "secrets/nomad_short.jwt") != shortToken })
	test.Eq(t, lastingClaims(t, shortToken), lastingClaims(t, c.read(native[0], "secrets/nomad_short.jwt")))
	test.Eq(t, http.StatusOK, c.askTaskAPI(steady, kept["secrets/nomad_token"]))
	_, _, err = c.API().Variables().Read("nomad/jobs/app", &api.QueryOptions{AuthToken: kept["secrets/nomad_long.jwt"]})
	test.NoError(t, err)
	c.Await("the native services and their checks", func() bool {
		checks, _ := c.API().Allocations().Checks(native[0].Alloc, nil)
		return len(c.nativeServices()) == 6 && strings.Contains(fmt.Sprint(checks), "success")
	})
	test.Eq(t, registered, c.nativeServices())

	// New logins need no new trust, and Drover renders what upstream did.
	c.Submit(harness.OneTask("fresh", "batch", "consul {}", "vault {}\n"+signalling("natives", "SIGHUP", natives)+
		signalling("key", "SIGHUP", `{{ key "same" }}`)+c.Probe(harness.Probe{Name: "main", RunFor: time.Millisecond})))
	test.Eq(t, kept["local/natives"], c.read(c.AwaitEvent("main", harness.Started), "local/natives"))

	for name, content := range kept {
		test.NotEq(t, "", content, test.Sprint(name))
		test.Eq(t, content, c.read(steady, name), test.Sprint(name))
	}
	test.SliceNotContains(t, c.signals("steady")[signalsBefore:], syscall.SIGHUP)
	for _, task := range append(native, steady, changing) {
		test.True(t, task.Alive(), test.Sprint(task))
	}
	test.StrContains(t, kept["secrets/env"], c.MustRun("alloc", "exec", "-task", "steady", steady.Alloc, "/bin/sh", "-c", "printf =$FROM_TEMPLATE").Stdout)
	endWatch()
	endAgentWatch()

	c.MustRun("job", "stop", "app")
	c.Await("the services to go", func() bool {
		return len(c.consul.Instances("front"))+len(c.consul.Instances("back-steady"))+len(c.consul.Instances("bare")) == 0
	})
	release, err := harness.Version(t.Context(), c.upstream)
	must.NoError(t, err)
	c.Await("the logouts", func() bool {
		_, _, err := c.consul.ACL().TokenReadSelf(&consulapi.QueryOptions{Token: kept["secrets/consul_token"]})
		return err != nil && !slices.ContainsFunc(c.consul.Logins(), func(left *consulapi.ACLTokenListEntry) bool {
			// Older releases save only the tokens that tasks hold.
			return !hasLegacyFlows(release) ||
				!slices.ContainsFunc(upstreamLogins, func(old *consulapi.ACLTokenListEntry) bool { return old.AccessorID == left.AccessorID })
		})
	})
}

func hasLegacyFlows(release string) bool {
	return slices.ContainsFunc([]string{"1.7.", "1.8.", "1.9."}, func(old string) bool { return strings.HasPrefix(release, old) })
}

func TestLegacyTokenFlows(t *testing.T) {
	t.Parallel()
	release, err := harness.Version(t.Context(), harness.Upstream(t))
	must.NoError(t, err)
	if !hasLegacyFlows(release) {
		t.Skipf("%s has no such flows", release)
	}
	consul, vault := peer.StartConsul(t, peer.ConsulACLs), peer.StartVault(t)
	c := &trusted{consul: consul, vault: vault, cluster: startUpstream(t, harness.Layout{Combined: 1, Config: fmt.Sprintf(`
		consul { address = %q, token = %q }
		vault { enabled = true, address = %q, token = "root" }
		client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" } }
		client { template { wait { min = "50ms", max = "1s" } } }`, consul.Address, peer.ConsulRootToken, vault.Address())})}
	c.node = c.Server()
	c.putInPeers("same", "one")
	c.Submit(harness.OneTask("consul", "service", `service { name = "old" }`, signalling("key", "SIGHUP", `{{ key "same" }}`)+c.Probe(harness.Probe{Name: "main"})))
	c.Submit(harness.OneTask("vault", "service", "", `vault { policies = ["default"] }`+"\n"+c.Probe(harness.Probe{Name: "vault"})))
	task := c.AwaitEvent("main", harness.Started)
	c.AwaitEvent("vault", harness.Started)

	refused := c.migrate(c.node, "takeover")
	must.Positive(t, refused.Code)
	must.StrContains(t, refused.Output(), `task "main" of job "vault"`)
	must.StrContains(t, refused.Output(), "default_identity")

	c.MustRun("job", "stop", "-detach", "vault")
	c.AwaitAllocs(1, "vault", api.AllocClientStatusComplete)
	c.Await("the service", func() bool { return len(consul.Passing("old")) == 1 })
	endWatch := c.watchConsul(true, "old")
	c.takeOverAll()
	c.putInPeers("same", "two")
	c.AwaitEvent("main", harness.Signalled)
	must.Eq(t, "two", c.read(task, "local/key"))
	endWatch()
	c.MustRun("alloc", "restart", task.Alloc)
	c.AwaitEvents(2, "main", harness.Started)
	c.MustRun("job", "stop", "consul")
	c.Await("the service to go", func() bool { return len(consul.Instances("old")) == 0 })
}
