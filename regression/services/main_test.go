// Package services tests service registration and checks with both providers, against the real Consul and Traefik.
package services

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

const serveWeb = "serve-web"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveWeb {
		fmt.Fprintln(os.Stderr, serve(os.Args[2]))
		os.Exit(1)
	}
	harness.Main(m)
}

// serve is a task that is slow to listen, and that a signal ends at once.
// Its /health fails while a file exists.
func serve(sickFile string) error {
	time.Sleep(300 * time.Millisecond)
	if port := os.Getenv("NOMAD_PORT_grpc"); port != "" {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			return err
		}
		server := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		go func() { _ = server.Serve(listener) }()
	}
	return http.ListenAndServe("127.0.0.1:"+os.Getenv("NOMAD_PORT_http"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(sickFile); err == nil && r.URL.Path == "/health" {
			http.Error(w, "feeling sick", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, os.Getenv("VERSION"), " ", os.Getenv("NOMAD_ALLOC_ID"))
	}))
}

// web is a job "web" whose task runs serve. Its fields are more HCL for the blocks of their names.
type web struct {
	provider, version            string
	count                        int
	update, group, task, service string
	// inTask puts the service into the task, and not the group.
	inTask bool
}

func (w web) text(c *harness.Cluster) string {
	service := fmt.Sprintf("service {\nname = \"web\"\nport = \"http\"\nprovider = %q\n%s\n}\n", w.provider, w.service)
	switch {
	case w.provider == "":
	case w.inTask:
		w.task += "\n" + service
	default:
		w.group += "\n" + service
	}
	return fmt.Sprintf(`job "web" {
		group "web" {
			count = %d
			network {
				port "http" {}
				port "grpc" {}
			}
			update {
				min_healthy_time = "10ms"
				%s
			}
			%s
			task "web" {
				driver = "raw_exec"
				config {
					command = %q
					args = [%q, %q]
				}
				env { VERSION = %q }
				%s
			}
		}
	}`, max(w.count, 1), w.update, w.group, c.ProbeConfig(harness.Probe{Name: "web"})["command"], serveWeb, sickFile(c), cmp.Or(w.version, "v1"), w.task)
}

// deploy returns when the deployment has succeeded.
func (w web) deploy(c *harness.Cluster) { c.MustRun("job", "run", c.JobFile(w.text(c))) }

func sickFile(c *harness.Cluster) string { return filepath.Join(c.Dir, "sick") }

func httpCheck(more string) string {
	return fmt.Sprintf("check {\nname = \"alive\"\ntype = \"http\"\npath = \"/health\"\ninterval = \"1s\"\ntimeout = \"5s\"\n%s\n}\n", more)
}

// catalog is one provider, with an agent that uses it.
type catalog struct {
	*harness.Cluster
	provider string
	consul   *peer.Consul
}

// withEachProvider runs a test once for each, in parallel.
func withEachProvider(t *testing.T, layout harness.Layout, test func(*testing.T, catalog)) {
	t.Parallel()
	t.Run("nomad", func(t *testing.T) {
		t.Parallel()
		test(t, catalog{Cluster: harness.Start(t, layout), provider: "nomad"})
	})
	t.Run("consul", func(t *testing.T) {
		t.Parallel()
		test(t, withConsul(t, peer.StartConsul(t, ""), layout, ""))
	})
}

func withConsul(t *testing.T, consul *peer.Consul, layout harness.Layout, config string) catalog {
	layout.Config = consul.Config(config)
	c := catalog{harness.Start(t, layout), "consul", consul}
	for _, client := range c.Clients() {
		id := client.AwaitNode(api.NodeStatusReady).ID
		c.Await("Consul to be found", func() bool {
			node, _, err := c.API().Nodes().Info(id, nil)
			return err == nil && node.Attributes["consul.version"] != ""
		})
	}
	return c
}

var dev, durable = harness.Layout{Dev: true}, harness.Layout{Combined: 1}

// listed is one registration, in either catalog.
type listed struct {
	address, tags string
	createIndex   uint64
}

func (c catalog) list(service string) (all []listed) {
	if c.consul != nil {
		for _, entry := range c.consul.Instances(service) {
			s := entry.Service
			all = append(all, listed{fmt.Sprint(s.Address, ":", s.Port), strings.Join(s.Tags, ","), s.CreateIndex})
		}
		return all
	}
	found, _, _ := c.API().Services().Get(service, nil)
	for _, s := range found {
		all = append(all, listed{fmt.Sprint(s.Address, ":", s.Port), strings.Join(s.Tags, ","), s.CreateIndex})
	}
	return all
}

func (c catalog) awaitListed(n int) (all []listed) {
	c.Await(fmt.Sprint(n, " registrations"), func() bool {
		all = c.list("web")
		return len(all) == n
	})
	return all
}

func (c catalog) awaitTags(tags ...string) {
	c.Await(fmt.Sprint("the tags ", tags), func() bool {
		missing := map[string]int{}
		for _, want := range tags {
			missing[want]++
		}
		found := c.list("web")
		for _, one := range found {
			if missing[one.tags]--; missing[one.tags] < 0 {
				return false
			}
		}
		return len(found) == len(tags)
	})
}

func (c catalog) onlyAlloc(t *testing.T) string {
	t.Helper()
	c.AwaitAllocs(1, "web", api.AllocClientStatusRunning)
	allocs, _, err := c.API().Jobs().Allocations("web", false, nil)
	must.NoError(t, err)
	must.Len(t, 1, allocs)
	return allocs[0].ID
}

func (c catalog) awaitEvent(alloc, text string) {
	c.Await("an event with "+text, func() bool {
		for _, event := range c.TaskState(alloc, "web").Events {
			if strings.Contains(event.DisplayMessage, text) {
				return true
			}
		}
		return false
	})
}
