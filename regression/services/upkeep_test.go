package services

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// consulCalls counts what an agent asks of Consul's services.
type consulCalls struct{ reads, registrations, removals atomic.Int64 }

func (n *consulCalls) before(t *testing.T, address string) string {
	behind, err := url.Parse(address)
	must.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(w, r)
		for path, count := range map[string]*atomic.Int64{"/services": &n.reads, "/service/register": &n.registrations, "/service/deregister": &n.removals} {
			if strings.HasPrefix(r.URL.Path, "/v1/agent"+path) {
				count.Add(1)
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestConsulServicesAreKeptWithFewWrites(t *testing.T) {
	t.Parallel()
	consul, calls := peer.StartConsulForLogin(t), new(consulCalls)
	c := withConsul(t, consul, durable, fmt.Sprintf("address = %q\ntoken = %q\nservice_identity { aud = [\"consul\"], ttl = \"1h\" }",
		calls.before(t, "http://"+consul.Address), peer.ConsulRootToken))
	consul.Trust(c.Cluster, "nomad-workloads", "consul")
	job := func(more string) string {
		task := func(name string) string {
			return fmt.Sprintf(`task %[1]q {
				env { OWN = %[1]q }
				service {
					name = "${NOMAD_JOB_NAME}"
					port = %[1]q
					tags = ["${OWN}"]
					tagged_addresses { six = "[2001:db8::1]:80" }
					%s
				}
				%s
			}`, name, more, c.Probe(harness.Probe{Name: name}))
		}
		return fmt.Sprintf("job \"web\" {\ngroup \"g\" {\nupdate { min_healthy_time = \"10ms\" }\nnetwork {\nport \"a\" {}\nport \"b\" {}\n}\n%s\n%s\n}\n}", task("a"), task("b"))
	}
	c.MustRun("job", "run", c.JobFile(job("")))
	c.awaitTags("a", "b")

	// The deployment ends only when the checks that it adds in place have passed.
	c.MustRun("job", "run", c.JobFile(job(`meta { own = "${OWN}" }
		check {
			name     = "of-${OWN}"
			type     = "script"
			command  = "/bin/sh"
			args     = ["-c", "echo ${OWN} $NOMAD_TASK_NAME"]
			interval = "1h"
			timeout  = "1m"
		}`)))
	c.Await("Consul to hear of both", func() bool { return len(consul.Passing("web")) == 2 })
	for _, entry := range consul.Passing("web") {
		own := entry.Service.Tags[0]
		must.Eq(t, own, entry.Service.Meta["own"])
		must.True(t, slices.ContainsFunc(entry.Checks, func(check *consulapi.HealthCheck) bool {
			return check.Name == "of-"+own && check.Output == own+" "+own+"\n"
		}))
	}
	must.Len(t, 2, c.Journal().Alive())
	awaitSyncs := func() {
		reads := calls.reads.Load()
		c.Await("more syncs", func() bool { return calls.reads.Load() > reads+1 })
	}
	awaitSyncs()
	must.Eq(t, 4, calls.registrations.Load())

	before := consul.Passing("web")
	c.Server().Restart()
	c.Await("the new agent to take both over", func() bool { return calls.registrations.Load() == 6 })
	awaitSyncs()
	must.Eq(t, before, consul.Passing("web"))
	must.Zero(t, calls.removals.Load())
	must.Len(t, 2, consul.Logins())

	// A service that Consul has lost comes back although its token is gone, and so is each removed.
	consul.DeleteLogins()
	lost := before[0].Service.ID
	must.NoError(t, consul.Agent().ServiceDeregister(lost))
	c.Await("the service to be back", func() bool {
		listed, err := consul.Agent().Services()
		return err == nil && listed[lost] != nil
	})
	consul.DeleteLogins()
	c.MustRun("job", "stop", "web")
	c.Await("Consul's agent to list none", func() bool {
		listed, err := consul.Agent().Services()
		return err == nil && len(listed) == 0
	})
}

func TestChecksOfTasksGoOnRestartingThem(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		c.File("sick", "")
		c.Submit(web{
			provider: c.provider, count: 2, inTask: true, task: "restart {\ndelay = \"10ms\"\nattempts = 100\n}",
			service: httpCheck("check_restart {\nlimit = 1\ngrace = \"1s\"\n}"),
		}.text(c.Cluster))
		for _, alloc := range c.AwaitAllocs(2, "web", api.AllocClientStatusRunning) {
			c.Await("two restarts", func() bool { return c.TaskState(alloc.ID, "web").Restarts >= 2 })
		}
		must.NoError(t, os.Remove(sickFile(c.Cluster)))
		c.awaitListed(2)
		c.MustRun("job", "stop", "web")
		c.awaitListed(0)
	})
}

func TestCatalogCatchesUpAfterASilence(t *testing.T) {
	t.Parallel()
	c := catalog{Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: `server {
		min_heartbeat_ttl = "1s"
		heartbeat_grace = "1s"
	}`})}
	for name, probe := range map[string]harness.Probe{"stays": {Name: "stays"}, "ends": {Name: "ends", Gate: "end"}} {
		c.Submit(harness.OneTask(name, "service", fmt.Sprintf("disconnect { lost_after = \"1h\" }\nservice {\nname = \"web\"\nprovider = \"nomad\"\ntags = [%q]\n}", name), c.Probe(probe)))
	}
	c.awaitTags("stays", "ends")
	c.AwaitEvent("ends", harness.Started)
	c.Clients()[0].Pause()
	c.Open("end")
	c.AwaitAllocs(1, "stays", "unknown")
	c.Clients()[0].Resume()
	c.AwaitAllocs(1, "stays", "running")
	c.awaitTags("stays")
}
