package services

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestAddressInsideABridge(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	for _, program := range []string{"busybox", "iptables", "ip", "/usr/lib/cni/bridge"} {
		harness.RequireProgram(t, program)
	}
	c := catalog{Cluster: harness.Start(t, harness.Layout{Dev: true, ClientConfig: `client { bridge_network_subnet = "172.26.9.0/24" }`})}
	c.MustRun("job", "run", c.JobFile(harness.OneTask("web", "service", fmt.Sprintf(`
		update { min_healthy_time = "10ms" }
		network {
			mode = "bridge"
			port "http" { to = 80 }
		}
		service {
			name = "web"
			provider = "nomad"
			port = "http"
			address_mode = "alloc"
			%s
		}`, httpCheck(`address_mode = "alloc"`)), harness.ShellTask(`echo inside > local/health; exec busybox httpd -f -p 80 -h local`))))

	address := c.awaitListed(1)[0].address
	must.StrHasPrefix(t, "172.26.9.", address)
	answer, err := fetch("http://" + address + "/health")
	must.NoError(t, err)
	must.Eq(t, "inside\n", answer)
}
