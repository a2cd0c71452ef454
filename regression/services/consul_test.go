package services

import (
	"fmt"
	"os"
	"strings"
	"testing"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func TestConsulGetsEverythingAndGetsItAgain(t *testing.T) {
	t.Parallel()
	c := withConsul(t, peer.StartConsul(t, ""), dev, "")
	exitCode := c.File("exit-code", "0")
	check := func(kind, more string) string {
		return fmt.Sprintf("check {\nname = %[1]q\ntype = %[1]q\ninterval = \"1s\"\ntimeout = \"10s\"\n%s\n}\n", kind, more)
	}
	web{provider: "consul", service: `
		task = "web"
		meta { group = "${NOMAD_GROUP_NAME}" }
		tagged_addresses { public = "192.0.2.1:443" }
		weights { passing = 7 }
		` + httpCheck("check_restart {\nlimit = 1\ngrace = \"5s\"\n}") + check("tcp", "") + check("grpc", `port = "grpc"`) +
		check("script", fmt.Sprintf("command = \"/bin/sh\"\nargs = [\"-c\", \"echo ${VERSION} $NOMAD_TASK_NAME; exit $(cat %s)\"]", exitCode)),
	}.deploy(c.Cluster)
	alloc := c.onlyAlloc(t)
	awaitPassing := func() (entry *consulapi.ServiceEntry) {
		c.Await("all checks to pass", func() bool {
			for _, entry = range c.consul.Passing("web") {
				return len(entry.Checks) == 5 // with the node's own
			}
			return false
		})
		return entry
	}
	service := awaitPassing().Service
	must.Eq(t, map[string]string{"group": "web", "external-source": "nomad"}, service.Meta)
	must.Eq(t, consulapi.ServiceAddress{Address: "192.0.2.1", Port: 443}, service.TaggedAddresses["public"])
	must.Eq(t, consulapi.AgentWeights{Passing: 7, Warning: 1}, service.Weights)
	must.StrNotHasPrefix(t, "_nomad", service.ID)

	for code, status := range map[string]string{"1": "warning", "2": "critical"} {
		c.File("exit-code", code)
		c.Await("the script to be "+status, func() bool {
			checks, err := c.consul.Agent().ChecksWithFilter(`Name == "script"`)
			for _, check := range checks {
				return err == nil && check.Status == status && check.Output == "v1 web\n"
			}
			return false
		})
	}
	c.File("exit-code", "0")

	c.consul.Kill()
	c.awaitEvent(alloc, "cannot reach Consul")
	c.consul.Start()
	must.Eq(t, service.ID, awaitPassing().Service.ID)
	c.awaitEvent(alloc, `Service "web" is registered`)
	must.Zero(t, c.TaskState(alloc, "web").Restarts)

	// Nor does an outage hold up a stop.
	c.consul.Kill()
	c.MustRun("job", "stop", "web")
}

func TestOnlyOwnLeftoversAreDeregistered(t *testing.T) {
	t.Parallel()
	c := withConsul(t, peer.StartConsul(t, ""), harness.Layout{Servers: 1, Clients: 2}, "")
	web{provider: "consul", count: 2, group: `constraint { distinct_hosts = true }`}.deploy(c.Cluster)
	for _, id := range []string{"_nomad-task-of-upstream", "by-hand"} {
		must.NoError(t, c.consul.Agent().ServiceRegister(&consulapi.AgentServiceRegistration{ID: id, Name: "foreign"}))
	}
	// Without a check, a service is listed before its task has bound the port.
	for _, instance := range c.awaitListed(2) {
		c.Await(instance.address+" to answer", func() bool {
			_, err := fetch("http://" + instance.address)
			return err == nil
		})
	}

	// The node comes back with the same ID, and no record of what it ran.
	crashed := c.Clients()[0]
	crashed.PowerOff()
	must.NoError(t, os.Remove(crashed.DataDir()+"/client/drover-client.db"))
	c.MustRun("node", "eligibility", "-disable", crashed.AwaitNode(api.NodeStatusReady).ID)
	crashed.Start()

	_, err := fetch("http://" + c.awaitListed(1)[0].address)
	must.NoError(t, err)
	must.Len(t, 2, c.list("foreign"))
}

func TestTemplateReadsConsul(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, peer.ConsulACLs)
	c := withConsul(t, consul, dev, fmt.Sprintf("token = %q", peer.ConsulRootToken))
	_, err := consul.KV().Put(&consulapi.KVPair{Key: "greeting", Value: []byte("hello")}, nil)
	must.NoError(t, err)
	web{provider: "consul", service: httpCheck("")}.deploy(c.Cluster)
	c.Await("the service to pass", func() bool { return len(consul.Passing("web")) == 1 })

	c.Submit(harness.OneTask("reader", "batch", "consul {}", harness.ShellTask("cat local/out; env; ls secrets")+`
		template {
			data = "{{ key \"greeting\" }} {{ range service \"web\" }}{{ .Address }}:{{ .Port }}{{ end }}\n"
			destination = "local/out"
		}`))
	printed := c.MustRun("alloc", "logs", c.AwaitAllocs(1, "reader", api.AllocClientStatusComplete)[0].ID).Stdout
	must.StrHasPrefix(t, "hello "+c.list("web")[0].address+"\n", printed)

	for _, shown := range []string{printed, c.MustRun("operator", "api", "/v1/agent/self").Stdout, c.Server().Log()} {
		must.StrNotContains(t, shown, peer.ConsulRootToken)
	}
}

func TestAgentsFindEachOtherAndNoUpstreamServer(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, "")
	stranger := listenForStrays(t)
	for _, tag := range []string{"rpc", "serf"} {
		must.NoError(t, consul.Agent().ServiceRegister(&consulapi.AgentServiceRegistration{
			ID: "_nomad-server-" + tag, Name: "nomad", Tags: []string{tag}, Meta: map[string]string{"external-source": "nomad"},
			Address: "127.0.0.1", Port: stranger.port,
		}))
	}
	// Each is a cluster of its own to the harness, which so tells none of another.
	joining := consul.Config("auto_advertise = true\nserver_auto_join = true\nclient_auto_join = true\ntags = [\"extra\"]")
	var servers []*harness.Cluster
	for i := range 2 {
		named := fmt.Sprintf("name = \"found%d\"\nserver { bootstrap_expect = 2 }", i)
		servers = append(servers, harness.New(t, harness.Layout{Servers: 1, Config: joining, ServerConfig: named}))
		servers[i].Agents[0].Start()
	}
	// The server that the harness names to this client never starts.
	client := harness.New(t, harness.Layout{Servers: 1, Clients: 1, Config: joining}).Clients()[0]
	client.Start()

	c := servers[0]
	c.Await("a cluster of two servers and a client", func() bool {
		peers, _ := c.API().Status().Peers()
		nodes, _, _ := c.API().Nodes().List(&api.QueryOptions{AllowStale: true})
		return len(peers) == 2 && len(nodes) == 1
	})
	must.Zero(t, stranger.calls.Load())
	c.Await("the client to be healthy in Consul", func() bool { return len(consul.Passing("nomad-client")) == 1 })
	advertised := consul.Instances("nomad-client")[0].Service
	must.Eq(t, fmt.Sprint("http,extra ", client.HTTPPort), fmt.Sprint(strings.Join(advertised.Tags, ","), " ", advertised.Port))

	client.Stop()
	c.Await("the client to leave Consul", func() bool { return len(consul.Instances("nomad-client")) == 0 })
	must.Len(t, 2+2*3, consul.Instances("nomad"))
}

func TestDeniedFingerprintCallsNothing(t *testing.T) {
	t.Parallel()
	consul := listenForStrays(t)
	c := harness.Start(t, harness.Layout{Dev: true, Config: fmt.Sprintf(`consul { address = "127.0.0.1:%d" }`, consul.port)})
	run := c.Run("job", "run", "-detach", c.JobFile(web{provider: "consul"}.text(c)))
	must.Zero(t, run.Code)
	c.Await("the job to be blocked", func() bool { return strings.Contains(c.Run("job", "status", "web").Stdout, "${attr.consul.version}") })
	web{provider: "nomad"}.deploy(c)
	c.MustRun("job", "stop", "web")
	must.Zero(t, consul.calls.Load())
}
