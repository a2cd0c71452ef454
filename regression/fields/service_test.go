package fields

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

// These use the nomad provider. consulProofs has what only Consul reads.
var serviceProofs = []proof{
	{field: "CheckRestart.Limit", group: neverRetried + failingCheck(block("check_restart", "limit = «1¦1000»", `grace = "0s"`)), see: statuses, want: "«failed¦running»"},
	{field: "CheckRestart.Grace", group: neverRetried + staticPort() + service(tcpCheck(), block("check_restart", "limit = 1", `grace = "«1s¦1h»"`)), see: statuses, want: "«failed¦running»"},
	{field: "ServiceCheck.OnUpdate", kind: "service", group: quickUpdate() + failingCheck(`«on_update = "ignore"¦»`), see: deployment, want: "«successful¦running»"},
	{field: "Service.OnUpdate", kind: "service", group: quickUpdate() + staticPort() + service(tcpCheck(), `«on_update = "ignore"¦»`), see: deployment, want: "«successful¦running»"},

	// Drover runs these checks itself, so Consul's being told of the field proves only half.
	{field: "ServiceCheck.Method", group: echoCheck(`«method = "PUT"¦»`), see: checked, want: "«PUT¦GET» /@ID"},
	{field: "ServiceCheck.Header", group: echoCheck(`«header { Flavour = ["mint"] }¦»`), see: checked, want: "GET /@ID« mint¦»"},
	{field: "ServiceCheck.Body", group: echoCheck(`method = "PUT"`, `«body = "hello"¦»`), see: checked, want: "PUT /@ID« hello¦»"},

	{field: "Service.Name", group: block("service", `provider = "nomad"`, `name = "@ID«-one¦-two»"`), see: listed("ServiceName"), want: `"@ID«-one¦-two»"`},
	{field: "Service.Tags", task: service(`tags = ["«one¦two»"]`), see: listed("Tags"), want: `\["«one¦two»"\]`},
	{field: "Service.Address", group: staticPort() + service(`«address = "shop.test"¦»`, `port = "http"`), see: listed("Address"), want: `"«shop.test¦127.0.0.1»"`},
	{field: "Service.PortLabel", group: staticPort() + service(`«port = "http"¦»`), see: listed("Port"), want: "«@PORT¦0»"},
	{field: "Service.CanaryTags", kind: "service", group: quickUpdate("canary = 1") + service(`tags = ["live"]`, `«canary_tags = ["trial"]¦»`), then: steps(deployed, update),
		see: sorted(both(listed("Tags.0"), shown("/v1/job/@ID/services", "1.Tags.0"))), want: `"live" "«trial¦live»"`},
}

func service(lines ...string) string {
	return block("service", append(lines, `provider = "nomad"`, `name = "@ID"`)...)
}

func tcpCheck(lines ...string) string {
	return block("check", append(lines, `type = "tcp"`, `port = "http"`, `interval = "1s"`, `timeout = "1s"`)...)
}

// failingCheck is a group's network and service, with a check of a port on which nothing listens.
func failingCheck(lines ...string) string { return staticPort() + service(tcpCheck(lines...)) }

// echoCheck is a service whose check's request the observer checked returns.
func echoCheck(lines ...string) string {
	return service(`address = "127.0.0.1"`, `port = "@CHECKED"`,
		block("check", append(lines, `type = "http"`, `path = "/@ID"`, `interval = "1s"`, `timeout = "30s"`)...))
}

// serveChecks answers checks at the port @CHECKED.
func (w *world) serveChecks(t *testing.T, answer http.HandlerFunc) {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	w.names = append(w.names, "@CHECKED", fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port))
}

// keepRequest keeps a request where checked finds it.
func (w *world) keepRequest(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.requests.Store(r.URL.Path, fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("Flavour"), string(body)))
}

func checked(r *run) string {
	request, _ := r.requests.Load("/" + r.id)
	return fmt.Sprint(request)
}

// listed is a value of the job's first entry in the catalog.
func listed(path string) observer { return shown("/v1/job/@ID/services", "0."+path) }
