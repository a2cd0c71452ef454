package manual

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

const (
	fetchAll = `for address in $(nomad service info -t '{{range .}}{{.Address}}:{{.Port}} {{end}}' web); do
		curl -sS "http://$address/"
	done | sort`
	hello, howdy = "Hello from Drover\n", "Howdy from Drover\n"
)

// tutorial returns the page and its two parts, which share only files and so can run side by side.
func tutorial(t *testing.T) (page, oneMachine, threeMachines string) {
	t.Helper()
	page = readRepo(t, "docs/tutorial.md")
	oneMachine, threeMachines, found := strings.Cut(page, "\n## Build a cluster of three\n")
	must.True(t, found)
	return page, oneMachine, threeMachines
}

func TestTutorialOnOneMachine(t *testing.T) {
	t.Parallel()
	page, part, _ := tutorial(t)
	r := newReader(t, page, part)
	awaitCanary := func(version string) {
		t.Helper()
		r.await(`nomad job deployments -latest -t 'version {{.JobVersion}} has {{.TaskGroups.web.HealthyAllocs}}' web`, 1, "version "+version+" has 1")
	}
	awaitOnly := func(greeting string) {
		t.Helper()
		r.await("addresses", 2, ":") // a deployment may end before the last old allocation has stopped
		must.Eq(t, greeting+greeting, r.ask(fetchAll))
	}

	r.next("agent -dev", 0)
	r.await("nomad node status", 1, "ready")
	must.StrContains(t, r.next("node status", 0), "ready")

	must.StrContains(t, r.next("job run", 0), "Deployment completed successfully")
	must.StrHasSuffix(t, hello+hello, r.next("curl", 0))
	refused, admitted, _ := strings.Cut(r.next("/admin/", 0), "</HTML>\n")
	must.StrContains(t, refused, "401 Unauthorized")
	must.Eq(t, "Welcome, admin\n", admitted)
	must.StrContains(t, r.ask(`curl -sS -u admin:guess "http://$(addresses | head -n 1)/admin/"`), "401 Unauthorized")
	must.StrNotContains(t, r.ask("nomad job inspect web"), strings.TrimSpace(r.ask("nomad var get -item=password nomad/jobs/web")))

	must.StrContains(t, r.next("job plan", 1), "1 canary")
	r.next("job run", 0)
	awaitCanary("1")
	must.Eq(t, hello+hello+howdy, r.next("curl", 0))
	r.next("job promote", 0)
	awaitOnly(howdy)

	r.next("job revert", 0)
	awaitCanary("2")
	must.Eq(t, hello+howdy+howdy, r.ask(fetchAll))
	r.next("job promote", 0)
	awaitOnly(hello)

	address := strings.TrimSpace(r.ask("addresses | head -n 1"))
	r.next("job stop", 0)
	const couldNotConnect = 7
	_, code := r.shell("curl -sS http://" + address)
	must.Eq(t, couldNotConnect, code)
}

func TestTutorialOnThreeMachines(t *testing.T) {
	t.Parallel()
	page, _, part := tutorial(t)
	r := newReader(t, page, part)
	r.addMachines("11", "12", "13")
	const fromEach = `for n in 11 12 13; do curl -sS --cacert nomad-agent-ca.pem https://10.0.0.$n:4646`

	r.next("tls ca create", 0)
	r.next("systemctl", 0)
	r.await(fromEach+"/v1/status/leader; done", 3, ":4647")
	must.StrContains(t, r.next("job status", 1), "403 (Permission denied)")

	r.next("acl bootstrap", 0)
	r.await("nomad server members", 3, "alive")
	r.await("nomad node status", 3, "ready")
	must.Eq(t, 3, strings.Count(r.ask(fromEach+"/v1/jobs; done"), "Permission denied"))
	inTheClear, code := r.shell("nomad job status -address=http://10.0.0.11:4646")
	must.Eq(t, 1, code, must.Sprint(inTheClear))
	key := strings.Split(r.ask("cat gossip.hcl"), `"`)[1]
	must.StrContains(t, r.ask("nomad operator gossip keyring list"), key)

	must.StrContains(t, r.next("job run", 0), "10.0.0.1")
	must.Eq(t, hello+hello, r.ask(fetchAll))
}
