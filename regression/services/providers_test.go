package services

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func fetch(url string) (string, error) {
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

func TestServicesFollowTheJobInPlace(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		web{}.deploy(c.Cluster)
		alloc := c.onlyAlloc(t)

		job := web{provider: c.provider, service: `tags = ["a", "${NOMAD_JOB_NAME}-${node.datacenter}"]` + "\n" + httpCheck("")}
		job.deploy(c.Cluster)
		c.awaitTags("a,web-dc1")
		answer, err := fetch("http://" + c.list("web")[0].address)
		must.NoError(t, err)
		must.Eq(t, "v1 "+alloc, answer)

		job.service, job.inTask = `tags = ["${VERSION}"]`, true
		job.deploy(c.Cluster)
		c.awaitTags("v1")

		web{}.deploy(c.Cluster)
		c.awaitListed(0)
		must.Eq(t, alloc, c.onlyAlloc(t))
		must.Zero(t, c.TaskState(alloc, "web").Restarts)
	})
}

func TestPromotionSwapsCanaryTags(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		job := web{provider: c.provider, update: "canary = 1", service: "tags = [\"live\"]\ncanary_tags = [\"trial\"]"}
		job.deploy(c.Cluster)
		job.version = "v2"
		c.Submit(job.text(c.Cluster))
		c.awaitTags("live", "trial")

		c.Await("the promotion", func() bool { return c.Run("job", "promote", "web").Code == 0 })
		c.awaitTags("live")
		c.Await("the canary to answer", func() bool {
			answer, _ := fetch("http://" + c.awaitListed(1)[0].address)
			return strings.HasPrefix(answer, "v2 ")
		})
	})
}

func TestChecksDecideADeployment(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		c.File("sick", "")
		job := web{provider: c.provider, update: `healthy_deadline = "3s"` + "\n" + `progress_deadline = "0s"`, service: httpCheck("")}
		must.NonZero(t, c.Run("job", "run", c.JobFile(job.text(c.Cluster))).Code)
		c.awaitEvent(c.onlyAlloc(t), "by healthy_deadline of 3s")

		job.update, job.version = `health_check = "task_states"`, "v2"
		job.deploy(c.Cluster)
		job.update, job.version, job.service = "", "v3", httpCheck(`on_update = "ignore"`)
		job.deploy(c.Cluster)

		// The check that an update in place adds counts from the start.
		job.service = httpCheck("")
		run := c.Spawn("job", "run", c.JobFile(job.text(c.Cluster)))
		c.Await("the reason for the wait", func() bool {
			return strings.Contains(c.Run("job", "status", "web").Stdout, `check "alive" of service "web" to pass`)
		})
		must.True(t, run.Running())
		must.NoError(t, os.Remove(sickFile(c.Cluster)))
		must.Zero(t, run.Wait().Code)
	})
}

func TestChecksDecideADrain(t *testing.T) {
	t.Parallel()
	c := catalog{Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1})}
	web{provider: "nomad", count: 2, group: `migrate { min_healthy_time = "10ms" }`, service: httpCheck("")}.deploy(c.Cluster)
	old := c.Clients()[0].AwaitNode(api.NodeStatusReady).ID
	c.AddClient("")
	c.File("sick", "")

	drain := c.Spawn("node", "drain", "-enable", "-yes", old)
	c.Await("a replacement to wait for its check", func() bool {
		return strings.Contains(c.Run("job", "status", "web").Stdout, `check "alive" of service "web" to pass`)
	})
	must.False(t, drain.EndsWithin(time.Second))
	allocs, _, err := c.API().Jobs().Allocations("web", false, nil)
	must.NoError(t, err)
	must.Len(t, 3, allocs)

	must.NoError(t, os.Remove(sickFile(c.Cluster)))
	must.Zero(t, drain.Wait().Code)
}

func TestCheckRestart(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		web{
			provider: c.provider, task: "restart {\ndelay = \"10ms\"\nattempts = 100\n}",
			service: httpCheck("check_restart {\nlimit = 2\ngrace = \"3s\"\n}"),
		}.deploy(c.Cluster)
		alloc := c.onlyAlloc(t)
		before := c.TaskState(alloc, "web")

		c.File("sick", "")
		c.awaitEvent(alloc, `healthcheck: check "alive" unhealthy`)
		must.NoError(t, os.Remove(sickFile(c.Cluster)))
		c.Await("the restart", func() bool { return c.TaskState(alloc, "web").Restarts > before.Restarts })
		must.Greater(t, 4*time.Second, c.TaskState(alloc, "web").LastRestart.Sub(before.StartedAt))
		c.awaitListed(1)
	})
}

func TestStopWithdrawsWhileTheTaskStillAnswers(t *testing.T) {
	withEachProvider(t, harness.Layout{Servers: 1, Clients: 1}, func(t *testing.T, c catalog) {
		web{provider: c.provider, task: `shutdown_delay = "10m"`, service: httpCheck("")}.deploy(c.Cluster)
		address := c.awaitListed(1)[0].address

		c.MustRun("job", "stop", "-detach", "web")
		c.awaitListed(0)
		_, err := fetch("http://" + address)
		must.NoError(t, err)
	})
}

func TestRestartOfTheAgentGoesUnnoticed(t *testing.T) {
	withEachProvider(t, durable, func(t *testing.T, c catalog) {
		job := web{provider: c.provider, inTask: true, service: httpCheck("")}
		job.deploy(c.Cluster)
		before, alloc := c.awaitListed(1), c.onlyAlloc(t)

		c.Agents[0].Restart()
		c.AwaitReady()
		// A deployment ends only when the new agent has taken the service over.
		job.service += `tags = ["after"]`
		job.deploy(c.Cluster)
		c.awaitTags("after")
		must.Eq(t, before[0].createIndex, c.list("web")[0].createIndex)
		must.Eq(t, alloc, c.onlyAlloc(t))

		c.MustRun("job", "stop", "web")
		c.awaitListed(0)
	})
}

func TestTraefikDropsNothingInARollingUpdate(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		flags := []string{"nomad.endpoint.address=" + c.Server().URL(), "nomad.watch=true", "nomad.exposedByDefault=false"}
		if c.consul != nil {
			flags = []string{
				"consulcatalog.endpoint.address=" + c.consul.Address,
				"consulcatalog.refreshInterval=200ms", "consulcatalog.exposedByDefault=false",
			}
		}
		for i := range flags {
			flags[i] = "--providers." + flags[i]
		}
		url := peer.StartTraefik(t, flags...)
		job := web{
			provider: c.provider, count: 3, group: `shutdown_delay = "3s"`, update: "max_parallel = 2",
			service: "tags = [\"traefik.enable=true\", \"traefik.http.routers.web.rule=PathPrefix(`/`)\"]\n" + httpCheck(""),
		}
		job.deploy(c.Cluster)
		awaitAll := func(version string) {
			seen := map[string]bool{}
			c.Await("Traefik to reach each allocation of "+version, func() bool {
				if answer, _ := fetch(url); strings.HasPrefix(answer, version) {
					seen[answer] = true
				}
				return len(seen) == job.count
			})
		}
		awaitAll("v1")

		var load sync.WaitGroup
		var answered int
		var dropped []error
		done := make(chan struct{})
		stop := sync.OnceFunc(func() { close(done); load.Wait() })
		defer stop()
		load.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); ; answered++ {
				if _, err := fetch(url); err != nil {
					dropped = append(dropped, err)
				}
				select {
				case <-tick:
				case <-done:
					return
				}
			}
		})
		job.version = "v2"
		job.deploy(c.Cluster)
		awaitAll("v2")
		stop()
		must.SliceEmpty(t, dropped, must.Sprint(dropped))
		must.Greater(t, 100, answered)
	})
}
