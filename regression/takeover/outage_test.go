//go:build regression

package takeover

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

var outageAllocs = flag.Int("outage", 0, "measure how long the API is away, with this many allocations")

// TestOutage times the span from the start of the last server that is needed to a served read and write.
func TestOutage(t *testing.T) {
	if *outageAllocs == 0 {
		t.Skip("it is a measurement; ask for it with -outage=10000")
	}
	for _, servers := range []int{1, 3} {
		t.Run(fmt.Sprint(servers), func(t *testing.T) {
			c := startUpstream(t, harness.Layout{Servers: servers, ServerConfig: `server { heartbeat_grace = "1h" }`})
			c.voterAddresses()
			c.placeIdleAllocs(*outageAllocs)
			c.takeover()
			needed := c.Servers()[:servers/2+1]
			last, earlier := needed[len(needed)-1], needed[:len(needed)-1]
			var spent time.Duration
			for _, server := range earlier {
				c.swap(server)
				c.awaitLogged(server, "waiting to take over")
				spent -= cpuTime(t, server)
			}
			c.acknowledged(last, "before")
			last.Stop()

			began := time.Now()
			c.swap(last)
			c.mustHaveVariables(last, "before")
			c.acknowledged(last, "after")
			away := time.Since(began)
			for _, server := range needed {
				spent += cpuTime(t, server)
			}
			allocs, _, err := last.API().Allocations().List(nil)
			must.NoError(t, err)
			must.Len(t, *outageAllocs, allocs)
			t.Logf("%d servers, %d allocations: away for %s, in which the servers used %s of CPU", servers, len(allocs), away.Round(time.Millisecond), spent)
			t.Log(last.Log()[strings.LastIndex(last.Log(), "==> Loaded"):])
		})
	}
}

// placeIdleAllocs fills nodes whose agents are gone. Upstream takes time by the square of those on one node.
func (c *cluster) placeIdleAllocs(total int) {
	const perNode, perJob = 1000, 250
	defer func(drover string) { c.Binary = drover }(c.Binary)
	c.Binary = c.upstream
	for placed := 0; placed < total; {
		node := c.AddClient("client {\nmemory_total_mb = 100000\n}")
		node.PowerOff()
		for full := min(placed+perNode, total); placed < full; {
			name, count := fmt.Sprint("job", placed), min(perJob, full-placed)
			c.Submit(fmt.Sprintf(`job %q {
				constraint {
					attribute = "${node.unique.name}"
					value = %q
				}
				update { max_parallel = 0 }
				group "g" {
					count = %d
					ephemeral_disk { size = 10 }
					task "t" {
						driver = "raw_exec"
						config { command = "/bin/true" }
						logs {
							max_files = 1
							max_file_size = 1
						}
						resources {
							cpu = 1
							memory = 10
						}
					}
				}
			}`, name, node.Name, count))
			c.Await("the allocations of "+name, func() bool {
				summary, _, err := c.API().Jobs().Summary(name, nil)
				return err == nil && summary.Summary["g"].Starting == count
			})
			placed += count
		}
	}
}

func cpuTime(t *testing.T, agent *harness.Agent) (spent time.Duration) {
	const tick, userField = 10 * time.Millisecond, 13
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", agent.PID()))
	must.NoError(t, err)
	for _, field := range strings.Fields(string(stat))[userField : userField+2] {
		ticks, err := strconv.Atoi(field)
		must.NoError(t, err)
		spent += time.Duration(ticks) * tick
	}
	return spent
}
