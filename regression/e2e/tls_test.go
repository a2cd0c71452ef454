package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

const gossipKey = "cGxhbnRlZC1nb3NzaXAta2V5LTMyLWJ5dGVzLWxvbmc="

func awaitLog(c *harness.Cluster, a *harness.Agent, text string) {
	c.Await(fmt.Sprintf("%q in the log of %s", text, a.Name), func() bool { return strings.Contains(a.Log(), text) })
}

func failsWith(t *testing.T, result harness.Result, text string) {
	t.Helper()
	must.Positive(t, result.Code, must.Sprint(result))
	must.StrContains(t, result.Stderr, text)
}

func TestAClusterWorksOverTLS(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{
		Servers: 2, Clients: 2, TLS: true, ACLs: true, Config: "limits { max_exec_sessions = 1 }", ServerConfig: `server { encrypt = "` + gossipKey + `" }`,
	})
	c.MustRun("var", "put", "nomad/jobs/web", "word=sesame")
	c.Submit(harness.OneTask("web", "service", `network {
		port "http" {}
	}
	service {
		name = "web"
		provider = "nomad"
		port = "http"
	}`, harness.ShellTask("exec sleep 1000")+`
	identity { env = true }
	template {
		data = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .word }}{{ end }} {{ range nomadService \"web\" }}{{ .Name }}{{ end }}"
		destination = "local/seen"
		change_mode = "noop"
	}`))
	web := c.AwaitAllocs(1, "web", "running")[0]
	c.Await("the template", func() bool { return c.Run("alloc", "fs", web.ID, "main/local/seen").Stdout == "sesame web" })

	for _, a := range c.Agents {
		// The task API needs no certificate.
		result := a.Run("exec", web.ID, "/bin/sh", "-c", "NOMAD_ADDR=$NOMAD_UNIX_ADDR "+c.Binary+" var get -item word nomad/jobs/web")
		must.Eq(t, "sesame", strings.TrimSpace(result.Stdout), must.Sprint(result))
	}
	held := c.Spawn("exec", web.ID, "/bin/sh", "-c", "echo holding; exec sleep 1000")
	held.AwaitOutput("holding")
	failsWith(t, c.Run("exec", web.ID, "true"), "1 exec sessions, which is the limit (limits.max_exec_sessions)")
	held.Signal(os.Kill)
	c.Await("the session to be free", func() bool { return c.Run("exec", web.ID, "true").Code == 0 })

	c.Submit(diaryJob("migrate"))
	diary, _ := awaitDiary(c, "")
	c.MustRun("node", "drain", "-enable", "-force", "-yes", diary.NodeID)
	_, counts := awaitDiary(c, diary.ID)
	must.Eq(t, []string{"2", "2"}, counts)

	failsWith(t, c.Run("status", fmt.Sprint("-address=http://127.0.0.1:", c.Server().HTTPPort)), "HTTP request to an HTTPS server")
	anonymous := harness.Invocation{Args: []string{"status"}, Env: []string{"NOMAD_CLIENT_CERT=", "NOMAD_CLIENT_KEY="}}
	failsWith(t, c.Server().Invoke(anonymous).Wait(), "certificate required")

	rotateGossipKey(t, c)
}

func rotateGossipKey(t *testing.T, c *harness.Cluster) {
	keyring := func(args ...string) []string { return append([]string{"operator", "gossip", "keyring"}, args...) }
	fresh := strings.TrimSpace(c.MustRun(keyring("generate")...).Stdout)
	failsWith(t, c.Run(keyring("install", "c2hvcnQ=")...), "400 (a gossip key must be 16, 24 or 32 bytes")
	failsWith(t, c.Run(keyring("use", fresh)...), "0 of 2 servers have this key")
	failsWith(t, c.Run(keyring("remove", gossipKey)...), "removing the primary key is not allowed")
	c.MustRun(keyring("install", fresh)...)
	c.MustRun(keyring("use", fresh)...)
	c.MustRun(keyring("remove", gossipKey)...)

	restarted := c.Servers()[1]
	restarted.Restart()
	awaitLog(c, restarted, "the keyring file wins")
	c.Await("both servers to have only the new key", func() bool {
		listed, err := restarted.API().Agent().ListKeys()
		return err == nil && len(listed.Keys) == 1 && listed.Keys[fresh] == 2
	})
	must.StrHasSuffix(t, "\nKey\n"+fresh+"\n", c.MustRun(keyring("list")...).Stdout)
	must.StrNotContains(t, c.Servers()[0].Log()+restarted.Log(), fresh)
}

func TestTheAuthorityIsReplacedBySIGHUP(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, TLS: true})
	server, client, old, fresh := c.Server(), c.Clients()[0], c.Certificates, c.MakeCertificates("fresh")
	install := func(to string, from ...string) {
		var text []byte
		for _, path := range from {
			part, err := os.ReadFile(path)
			must.NoError(t, err)
			text = append(text, part...)
		}
		must.NoError(t, os.WriteFile(to, text, 0o600))
	}
	renew := func(role string) {
		certificate, key := old.Pair(role)
		freshCertificate, freshKey := fresh.Pair(role)
		install(certificate, freshCertificate)
		install(key, freshKey)
	}
	reload := func(a *harness.Agent, says string) {
		before := strings.Count(a.Log(), says)
		a.Signal(syscall.SIGHUP)
		c.Await(says, func() bool { return strings.Count(a.Log(), says) > before })
	}
	node := client.AwaitNode(api.NodeStatusReady).ID
	reachNode := func() harness.Result {
		return server.Invoke(harness.Invocation{Args: []string{"node", "meta", "read", "-node-id", node}, Env: fresh.Env()}).Wait()
	}
	user, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", server.HTTPPort), c.UserTLS())
	must.NoError(t, err)
	defer user.Close()

	renew("server")
	reload(server, "the old ones stay in use")
	c.MustRun("node", "meta", "read", "-node-id", node)

	install(old.CA(), old.CA(), fresh.CA())
	reload(client, "reloaded the certificates")
	reload(server, "reloaded the certificates")
	must.Zero(t, reachNode().Code)
	must.StrNotContains(t, server.Log()+client.Log(), "closed connections")

	// The client and the user still have certificates of the authority that now goes.
	install(old.CA(), fresh.CA())
	reload(server, "closed connections whose peers the new settings refuse")
	_, err = user.Read(make([]byte, 1))
	must.ErrorIs(t, err, io.EOF)
	awaitLog(c, server, "unknown authority")
	failsWith(t, reachNode(), "No path to node")

	renew("client")
	reload(client, "reloaded the certificates")
	c.Await("the client to be back", func() bool { return reachNode().Code == 0 })
}

func TestCertificatesAreSharedWithUpstream(t *testing.T) {
	t.Parallel()
	upstream, own := harness.Upstream(t), os.Getenv(harness.BinaryEnv)
	for name, binaries := range map[string][2]string{"theirs": {own, upstream}, "ours": {upstream, own}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, TLS: true, Binary: binaries[0], CertificatesBy: binaries[1]})
			// The other binary's CA also signs for this one's command, and both describe it alike.
			ca := c.Certificates.CA()
			c.MustRun("tls", "cert", "create", "-cli", "-ca", ca, "-key", strings.TrimSuffix(ca, ".pem")+"-key.pem")
			for _, args := range [][]string{{"tls", "ca", "info", ca}, {"tls", "cert", "info", c.Dir + "/global-cli-nomad.pem"}} {
				other := harness.New(t, harness.Layout{Dev: true, Binary: binaries[1]})
				must.Eq(t, other.MustRun(args...).Stdout, c.MustRun(args...).Stdout)
			}
		})
	}
}

func TestConsulChecksAgentsThatHaveTLS(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, "")
	c := harness.New(t, harness.Layout{Servers: 1, Clients: 1, TLS: true, Config: consul.Config("auto_advertise = true")})
	// The server asks for a certificate, which Consul lacks. The client does not.
	config, err := os.ReadFile(c.Clients()[0].Dir + "/config3.hcl")
	must.NoError(t, err)
	c.File("client1/config3.hcl", strings.Replace(string(config), "verify_https_client = true", "", 1))
	for _, a := range c.Agents {
		a.Start()
	}
	c.Await("every check to pass", func() bool { return len(consul.Passing("nomad")) == 3 && len(consul.Passing("nomad-client")) == 1 })
	must.StrContains(t, fmt.Sprint(consul.Passing("nomad-client")[0].Checks[1].Output), "HTTP GET https://")
}

func TestPortsNameTheirLimits(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1, TLS: true, Config: `limits {
		http_max_conns_per_client = 3
		https_handshake_timeout = "2s"
		rpc_handshake_timeout = "2s"
	}`})
	server := c.Server()
	server.Start()
	dial := func(from string, port int) net.Conn {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
		conn, err := dialer.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		must.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	ask := func(from string) string {
		conn := tls.Client(dial(from, server.HTTPPort), c.UserTLS())
		fmt.Fprint(conn, "GET /v1/agent/self HTTP/1.1\r\nHost: x\r\n\r\n")
		answer := make([]byte, 512)
		n, err := conn.Read(answer)
		must.NoError(t, err)
		return string(answer[:n])
	}
	silent := []net.Conn{dial("127.0.0.2", server.HTTPPort), dial("127.0.0.2", server.RPCPort)}
	for _, from := range append(slices.Repeat([]string{"127.0.0.3"}, 3), "127.0.0.4") {
		must.StrContains(t, ask(from), http.StatusText(http.StatusOK))
	}
	refused := ask("127.0.0.3")
	must.StrHasPrefix(t, "HTTP/1.1 429", refused)
	must.StrHasSuffix(t, "127.0.0.3 already has 3 connections, which is the limit (limits.http_max_conns_per_client)", refused)
	for _, conn := range silent {
		_, err := conn.Read(make([]byte, 1))
		must.ErrorIs(t, err, io.EOF)
	}
	awaitLog(c, server, "limits.https_handshake_timeout")
	awaitLog(c, server, "limits.rpc_handshake_timeout")
}
