package fields

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func TestConsulFields(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, "")
	spy := spyOn(t, consul)
	config := consul.Config(`address = "` + spy.url + "\"\n" + block("task_identity", `aud = ["tasks"]`, `ttl = "1h"`))
	w := &world{Cluster: harness.Start(t, harness.Layout{Combined: 1, Config: roomy + config}), consul: spy}
	w.prove(t, consulProofs)
}

var consulProofs = []proof{
	{field: "CheckRestart.IgnoreWarnings", group: neverRetried, see: statuses, want: "«running¦failed»",
		task: consulService(scriptCheck(`command = "/bin/false"`, block("check_restart", "limit = 1", `grace = "0s"`, "«ignore_warnings = true¦»")))},
	{field: "ServiceCheck.Command", task: consulService(scriptCheck(`command = "/bin/«true¦false»"`)), see: consulHealth, want: "«passing¦warning»"},
	{field: "ServiceCheck.Args", task: consulService(scriptCheck(`command = "/bin/sh"`, `args = ["-c", "exit «0¦1»"]`)), see: consulHealth, want: "«passing¦warning»"},
	{field: "ServiceCheck.TaskName", group: otherTask + consulService(scriptCheck(passesInMain, `task = "«main¦other»"`)), see: consulHealth, want: "«passing¦warning»"},
	{field: "Service.TaskName", group: otherTask + consulService(scriptCheck(passesInMain), `task = "«main¦other»"`), see: consulHealth, want: "«passing¦warning»"},
	{field: "ServiceCheck.InitialStatus", group: httpCheck(`«initial_status = "passing"¦»`), see: sent("Checks.0.Status"), want: `«"passing"¦null»`},

	{field: "Service.Provider", group: consulService(`«provider = "nomad"¦»`), see: both(listed("ServiceName"), sent("Name")), want: `«"@ID" nothing¦null "@ID"»`},
	{field: "Service.Meta", group: consulService(`«meta { k = "v" }¦»`), see: sent("Meta.k"), want: `«"v"¦null»`},
	{field: "Service.CanaryMeta", kind: "service", group: quickUpdate("canary = 1") + consulService(`meta { k = "live" }`, `«canary_meta { k = "trial" }¦»`),
		then: steps(deployed, update), see: sent("Meta.k"), want: `"live" "«trial¦live»"`},
	{field: "Service.EnableTagOverride", group: consulService("«enable_tag_override = true¦»"), see: sent("EnableTagOverride"), want: "«true¦null»"},
	{field: "Service.TaggedAddresses", group: consulService(`«tagged_addresses { public = "192.0.2.1" }¦»`), see: sent("TaggedAddresses.public.Address"), want: `«"192.0.2.1"¦null»`},
	{field: "ServiceWeights.Passing", group: consulService(block("weights", "passing = «7¦1»")), see: sent("Weights.Passing"), want: "«7¦1»"},
	{field: "ServiceWeights.Warning", group: consulService(block("weights", "warning = «7¦1»")), see: sent("Weights.Warning"), want: "«7¦1»"},

	{field: "WorkloadIdentity.Audience", group: consulService(block("identity", `aud = ["«one¦two»"]`, `ttl = "1h"`)), see: registeredWith, want: "token-for-«one¦two»"},
	{field: "TaskGroup.Consul", group: "«consul {}¦»", script: "echo token=$CONSUL_TOKEN", see: printed, want: "token=«token-for-tasks¦»"},
	{field: "Task.Consul", task: "«consul {}¦»", script: "echo token=$CONSUL_TOKEN", see: printed, want: "token=«token-for-tasks¦»"},

	{field: "ServiceCheck.Name", group: httpCheck(`name = "«one¦two»"`), see: sent("Checks.0.Name"), want: `"«one¦two»"`},
	{field: "ServiceCheck.Notes", group: httpCheck(`«notes = "hello"¦»`), see: sent("Checks.0.Notes"), want: `«"hello"¦null»`},
	{field: "ServiceCheck.Type", group: consulCheck(`type = "«tcp¦grpc»"`, slowly), see: both(sent("Checks.0.TCP"), sent("Checks.0.GRPC")), want: `«".*:@PORT" null¦null ".*:@PORT"»`},
	{field: "ServiceCheck.Path", group: consulCheck(`type = "http"`, `path = "/«one¦two»"`, slowly), see: sent("Checks.0.HTTP"), want: `"http://127.0.0.1:@PORT/«one¦two»"`},
	{field: "ServiceCheck.Protocol", group: httpCheck(`«protocol = "https"¦»`), see: sent("Checks.0.HTTP"), want: `"«https¦http»://127.0.0.1:@PORT/"`},
	{field: "ServiceCheck.PortLabel", group: httpCheck(`«port = "9"¦»`), see: sent("Checks.0.HTTP"), want: `"http://.*:«9¦@PORT»/"`},
	{field: "ServiceCheck.Interval", group: consulCheck(`type = "tcp"`, `interval = "«1h¦2h»"`, `timeout = "1s"`), see: sent("Checks.0.Interval"), want: `"«1h¦2h»0m0s"`},
	{field: "ServiceCheck.Timeout", group: consulCheck(`type = "tcp"`, `interval = "1h"`, `timeout = "«1s¦2s»"`), see: sent("Checks.0.Timeout"), want: `"«1s¦2s»"`},
	{field: "ServiceCheck.Method", group: httpCheck(`«method = "PUT"¦»`), see: sent("Checks.0.Method"), want: `«"PUT"¦null»`},
	{field: "ServiceCheck.Header", group: httpCheck(`«header { K = ["v"] }¦»`), see: sent("Checks.0.Header.K.0"), want: `«"v"¦null»`},
	{field: "ServiceCheck.Body", group: httpCheck(`«body = "hello"¦»`), see: sent("Checks.0.Body"), want: `«"hello"¦null»`},
	{field: "ServiceCheck.TLSSkipVerify", group: httpCheck("«tls_skip_verify = true¦»"), see: sent("Checks.0.TLSSkipVerify"), want: "«true¦null»"},
	{field: "ServiceCheck.TLSServerName", group: httpCheck(`«tls_server_name = "shop.test"¦»`), see: sent("Checks.0.TLSServerName"), want: `«"shop.test"¦null»`},
	{field: "ServiceCheck.GRPCService", group: consulCheck(`type = "grpc"`, slowly, `«grpc_service = "shop"¦»`), see: sent("Checks.0.GRPC"), want: `"127.0.0.1:@PORT«/shop¦»"`},
	{field: "ServiceCheck.GRPCUseTLS", group: consulCheck(`type = "grpc"`, slowly, "«grpc_use_tls = true¦»"), see: sent("Checks.0.GRPCUseTLS"), want: "«true¦null»"},
	{field: "ServiceCheck.SuccessBeforePassing", group: httpCheck("«success_before_passing = 3¦»"), see: sent("Checks.0.SuccessBeforePassing"), want: "«3¦null»"},
	{field: "ServiceCheck.FailuresBeforeCritical", group: httpCheck("«failures_before_critical = 3¦»"), see: sent("Checks.0.FailuresBeforeCritical"), want: "«3¦null»"},
	{field: "ServiceCheck.FailuresBeforeWarning", group: httpCheck("failures_before_critical = 5", "«failures_before_warning = 3¦»"), see: sent("Checks.0.FailuresBeforeWarning"), want: "«3¦null»"},
}

const (
	slowly       = "interval = \"1h\"\ntimeout = \"1s\""
	passesInMain = "command = \"/bin/sh\"\nargs = [\"-c\", \"test $NOMAD_TASK_NAME = main\"]"
)

var otherTask = block(`task "other"`, shell(sleeps))

func consulService(lines ...string) string { return block("service", append(lines, `name = "@ID"`)...) }

// consulCheck is a group's network and service, with one check.
func consulCheck(lines ...string) string {
	return staticPort() + consulService(`port = "http"`, block("check", lines...))
}

func httpCheck(lines ...string) string {
	return consulCheck(append(lines, `type = "http"`, `path = "/"`, slowly)...)
}

func scriptCheck(lines ...string) string {
	return block("check", append(lines, `type = "script"`, `interval = "1s"`, `timeout = "30s"`)...)
}

// A consulSpy stands before a real Consul, and keeps the registrations that it is sent.
// It also answers logins, which an old Consul cannot, with "token-for-AUDIENCE".
type consulSpy struct {
	*peer.Consul
	url string

	mu            sync.Mutex
	registrations []registration
}

type registration struct {
	ID, Name string
	body     json.RawMessage
	token    string
}

// newerKeys would make the oldest Consul that Drover supports refuse a registration.
var newerKeys = regexp.MustCompile(`,"(TLSServerName|FailuresBeforeWarning)":[^,}]+`)

func spyOn(t *testing.T, consul *peer.Consul) *consulSpy {
	spy := &consulSpy{Consul: consul}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consul.Address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("/v1/agent/service/register", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		spy.record(body, r.Header.Get("X-Consul-Token"))
		body = newerKeys.ReplaceAll(body, nil)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(w, r)
	})
	mux.HandleFunc("/v1/acl/login", func(w http.ResponseWriter, r *http.Request) {
		var login consulapi.ACLLoginParams
		_ = json.NewDecoder(r.Body).Decode(&login)
		_ = json.NewEncoder(w).Encode(consulapi.ACLToken{SecretID: "token-for-" + strings.Trim(claim(login.BearerToken, "aud"), `[]"`)})
	})
	mux.HandleFunc("/v1/acl/logout", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	spy.url = server.URL
	return spy
}

func (s *consulSpy) record(body []byte, token string) {
	entry := registration{body: body, token: token}
	_ = json.Unmarshal(body, &entry)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.registrations, func(old registration) bool { return old.ID == entry.ID }); i >= 0 {
		s.registrations[i] = entry
	} else {
		s.registrations = append(s.registrations, entry)
	}
}

// eachRegistration joins what say has to say about those of the job's service, once Consul has taken one.
func eachRegistration(say func(registration) string) observer {
	return func(r *run) (text string) {
		if len(r.consul.Instances(r.id)) == 0 {
			return "nothing"
		}
		r.consul.mu.Lock()
		defer r.consul.mu.Unlock()
		for _, entry := range r.consul.registrations {
			if entry.Name == r.id {
				text += " " + say(entry)
			}
		}
		return text
	}
}

func sent(path string) observer {
	return eachRegistration(func(entry registration) string { return pick(entry.body, path) })
}

var registeredWith = eachRegistration(func(entry registration) string { return entry.token })

func consulHealth(r *run) (status string) {
	for _, instance := range r.consul.Instances(r.id) {
		status += instance.Checks.AggregatedStatus()
	}
	return status
}
