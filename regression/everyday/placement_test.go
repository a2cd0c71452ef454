package everyday

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// idle is a service whose task is a probe of the job's name.
func idle(c *harness.Cluster, name, group, task string) string {
	return harness.OneTask(name, "service", group, task+"\n"+c.Probe(harness.Probe{Name: name}))
}

func TestSpreadAffinityAndConstraints(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	rackOf := map[string]string{}
	for i, rack := range []string{"a", "a", "b"} {
		node := c.AddClient(fmt.Sprintf("datacenter = \"eu-%d\"\nclient {\nmeta {\nrack = %q\nkit = \"1.%d.0\"\n}\n}", i, rack, 8+i))
		rackOf[node.Name] = rack
	}
	perRack := func(name string, count int, rule string) map[string]int {
		c.Submit(strings.Replace(idle(c, name, fmt.Sprintf("count = %d\n%s", count, rule), ""), "{", `{
			datacenters = ["eu-*"]`, 1))
		racks := map[string]int{}
		for _, started := range c.AwaitEvents(count, name, harness.Started) {
			racks[rackOf[started.Node]]++
		}
		return racks
	}
	const rack = "attribute = \"${meta.rack}\"\n"
	must.Eq(t, map[string]int{"a": 2, "b": 2}, perRack("spread", 4, "spread {\n"+rack+"weight = 100\n}"))
	must.Eq(t, map[string]int{"b": 1}, perRack("affinity", 1, "affinity {\n"+rack+"value = \"b\"\nweight = 100\n}"))
	must.Eq(t, map[string]int{"a": 2, "b": 1}, perRack("hosts", 3, "constraint { distinct_hosts = true }"))
	must.Eq(t, map[string]int{"a": 1, "b": 1}, perRack("racks", 2, `constraint { distinct_property = "${meta.rack}" }`))
	must.Eq(t, map[string]int{"b": 2}, perRack("version", 2, "constraint {\nattribute = \"${meta.kit}\"\nsemver = \">= 1.10.0\"\n}"))
}

func TestReservedMemoryAndPreemption(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Config: "client {\nmemory_total_mb = 1500\nreserved { memory = 500 }\n}"})
	c.MustRun("operator", "scheduler", "set-config", "-preempt-service-scheduler=true")
	job := func(name string, priority int) string {
		return strings.Replace(idle(c, name, "", "resources { memory = 700 }"), "{", fmt.Sprintf("{\npriority = %d", priority), 1)
	}
	c.Submit(job("low", 20))
	low := c.AwaitEvent("low", harness.Started)
	c.AwaitAllocs(1, "low", api.AllocClientStatusRunning)

	c.Submit(job("high", 80))
	must.False(t, c.AwaitEvent("high", harness.Started).Overlaps(low))
	must.Eq(t, api.AllocDesiredStatusEvict, c.AwaitAllocs(1, "low", api.AllocClientStatusComplete)[0].DesiredStatus)

	// Upstream can miss room that comes free this soon after the eviction.
	if onDrover(c) {
		c.MustRun("job", "stop", "high")
		c.AwaitEvents(2, "low", harness.Started)
	}
}

func TestHostNetworkCoresAndMemoryMax(t *testing.T) {
	t.Parallel()
	// Upstream gives out cores only where it can use cgroups.
	harness.RequireRoot(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: "client {\nhost_network \"back\" { cidr = \"127.0.0.0/8\" }\n}"})
	c.MustRun("operator", "scheduler", "set-config", "-memory-oversubscription=true")
	network := "network {\nport \"db\" { host_network = %q }\n}"
	task := "resources {\ncores = 1\nmemory = 64\nmemory_max = 128\n}\n" +
		harness.ShellTask("echo $NOMAD_IP_db $NOMAD_MEMORY_MAX_LIMIT $(nproc)")

	c.Submit(harness.OneTask("pinned", "batch", fmt.Sprintf(network, "back"), task))
	done := c.AwaitAllocs(1, "pinned", api.AllocClientStatusComplete)[0]
	seen := c.MustRun("alloc", "logs", done.ID).Stdout
	must.StrHasPrefix(t, "127.0.0.1 128 ", seen)
	// Upstream's agents on one machine share their cpusets, and undo each other's.
	if onDrover(c) {
		must.StrHasSuffix(t, " 1\n", seen)
	}

	refused := c.Run("job", "run", c.JobFile(harness.OneTask("nowhere", "batch", fmt.Sprintf(network, "front"), task)))
	must.Eq(t, 2, refused.Code)
	must.StrContains(t, refused.Output(), `missing host network \"front\" for port \"db\"`)
}

func TestFailedAllocationIsRescheduledElsewhere(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	c.Submit(`job "flaky" {
		type = "batch"
		group "g" {
			restart { attempts = 0 }
			reschedule {
				attempts       = 1
				interval       = "1h"
				delay          = "5s"
				delay_function = "constant"
			}
			task "main" {
				` + c.Probe(harness.Probe{Name: "flaky", RunFor: time.Millisecond, ExitCode: 1}) + `
			}
		}
	}`)
	starts := c.AwaitEvents(2, "flaky", harness.Started)
	must.NotEq(t, starts[0].Node, starts[1].Node)
	must.GreaterEq(t, 5*time.Second, starts[1].Time.Sub(starts[0].Time))
	c.Await("the job to be given up", func() bool {
		job, _, err := c.API().Jobs().Info("flaky", nil)
		return err == nil && *job.Status == "dead"
	})
	must.Len(t, 2, c.Journal().Find("flaky", harness.Started))
}
