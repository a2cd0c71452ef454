package services

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestCatalogRoutesAndCommands(t *testing.T) {
	t.Parallel()
	c := catalog{Cluster: harness.Dev(t)}
	events, err := c.API().EventStream().Stream(t.Context(), map[api.Topic][]string{api.TopicService: {"web"}}, 0, nil)
	must.NoError(t, err)
	services := c.API().Services()
	_, empty, err := services.Get("web", nil)
	must.NoError(t, err)

	c.Submit(web{provider: "nomad", count: 3, service: `tags = ["all", "n${NOMAD_ALLOC_INDEX}"]` + "\n" + httpCheck("")}.text(c.Cluster))
	woken, _, err := services.Get("web", &api.QueryOptions{WaitIndex: empty.LastIndex})
	must.NoError(t, err)
	must.SliceNotEmpty(t, woken)
	c.awaitListed(3)
	event := (<-events).Events[0]
	registered, err := event.Service()
	must.NoError(t, err)
	must.Eq(t, "ServiceRegistration web web dc1", strings.Join([]string{event.Type, registered.ServiceName, registered.JobID, registered.Datacenter}, " "))

	get := func(q api.QueryOptions) []*api.ServiceRegistration {
		found, _, err := services.Get("web", &q)
		must.NoError(t, err)
		return found
	}
	second := get(api.QueryOptions{Filter: `Tags contains "n1"`})
	must.Len(t, 1, second)
	alloc := second[0].AllocID
	ofAlloc, _, err := c.API().Allocations().Services(alloc, nil)
	must.NoError(t, err)
	must.Eq(t, second, ofAlloc)
	ofJob, _, err := c.API().Jobs().Services("web", nil)
	must.NoError(t, err)
	must.Eq(t, get(api.QueryOptions{}), ofJob)
	must.SliceEmpty(t, get(api.QueryOptions{Namespace: "other"}))
	_, _, err = services.Get("web", &api.QueryOptions{Params: map[string]string{"choose": "two"}})
	must.ErrorContains(t, err, "'<number>|<key>'")

	must.StrContains(t, c.MustRun("service", "list").Stdout, "web           [all,n0,n1,n2]")
	must.StrContains(t, c.MustRun("service", "info", "we").Stdout, fmt.Sprintf("127.0.0.1:%d  [all,n1]", second[0].Port))
	must.StrContains(t, c.MustRun("service", "info", "-verbose", "web").Stdout, "= _nomad-task-"+alloc+"-group-web-web-http")
	must.StrContains(t, c.MustRun("service", "info", "-per-page=2", "web").Stdout, "-page-token")
	must.StrContains(t, c.Run("service", "info", "other").Stderr, "No service registrations found")
	must.StrContains(t, c.MustRun("alloc", "checks", alloc[:8]).Stdout, "nomad: http ok")
	c.File("sick", "")
	c.Await("the failure to show", func() bool { return strings.Contains(c.MustRun("alloc", "checks", alloc).Stdout, "feeling sick") })
	must.StrContains(t, c.MustRun("alloc", "status", alloc).Stdout, "healthiness  failure")

	// A choice does not move when another registration goes.
	choose := api.QueryOptions{Params: map[string]string{"choose": "2|key"}}
	chosen := get(choose)
	must.Len(t, 2, chosen)
	other := slices.DeleteFunc(ofJob, func(s *api.ServiceRegistration) bool { return s.ID == chosen[0].ID || s.ID == chosen[1].ID })[0]
	c.MustRun("service", "delete", "web", other.ID)
	must.Len(t, 2, get(api.QueryOptions{}))
	must.Eq(t, chosen, get(choose))
	must.StrContains(t, c.Run("service", "delete", "web", other.ID).Stderr, "service registration not found")
	for event.Type != "ServiceDeregistration" {
		event = (<-events).Events[0]
	}
	must.Eq(t, other.ID, event.Key)
}

func TestServicesGoWithALostNode(t *testing.T) {
	t.Parallel()
	c := catalog{Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: `server {
		min_heartbeat_ttl = "1s"
		heartbeat_grace = "3s"
	}`})}
	web{provider: "nomad"}.deploy(c.Cluster)
	c.awaitListed(1)
	c.Clients()[0].PowerOff()
	c.awaitListed(0)
}

// If a restart withdrew this service, each would cause the next.
func TestTemplateOfOwnPeersSettles(t *testing.T) {
	t.Parallel()
	c := catalog{Cluster: harness.Dev(t)}
	job := web{provider: "nomad", count: 2, service: httpCheck(""), task: `template {
		data = "{{ range nomadService \"web\" }}{{ .Port }} {{ end }}"
		destination = "local/peers"
		splay = "0s"
	}`}
	job.deploy(c.Cluster)
	before, alloc := c.awaitListed(2), c.AwaitAllocs(2, "web", api.AllocClientStatusRunning)[0].ID
	c.Await("both peers in the file", func() bool { return len(strings.Fields(c.Run("alloc", "fs", alloc, "web/local/peers").Stdout)) == 2 })

	c.Await("a restart", func() bool { return c.Run("alloc", "restart", alloc).Code == 0 })
	c.Await("the task to be back", func() bool { return c.TaskState(alloc, "web").State == "running" })
	after := c.list("web")
	must.True(t, slices.Equal(before, after), must.Sprint(before, after))
}
