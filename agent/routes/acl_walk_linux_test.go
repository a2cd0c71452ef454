package routes_test

import (
	"bufio"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent"
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/model"
)

// openRoutes are all that may ask for no token.
var openRoutes = []string{
	"/v1/regions", "/v1/status/leader", "/v1/status/peers", "/v1/status/takeover", "/v1/agent/health", "/v1/metrics",
	"/.well-known/jwks.json", "/.well-known/openid-configuration",
	"/v1/acl/bootstrap", "/v1/acl/token/onetime/exchange",
}

// allOfOther is all that a policy can give in the namespace "other".
const allOfOther = `
plugin { policy = "read" }
namespace "other" {
  policy       = "write"
  capabilities = ["alloc-node-exec", "csi-register-plugin", "host-volume-write"]
  variables { path "*" { capabilities = ["read", "write", "destroy"] } }
}`

// routeRow is a row of the route table.
type routeRow struct{ Method, Path, Scope string }

func routeRows() (rows []routeRow) {
	for _, r := range agent.Routes(agent.Parts{Config: new(config.Config)}) {
		rows = append(rows, routeRow{string(r.Method), r.Path(), string(r.Permission.Scope)})
	}
	return rows
}

// private is a namespace with one object of each kind. All their names hold its own.
type private struct {
	root   *endpoint
	nodeID string
	// ids fill in a path, by the first key that it holds.
	ids [][2]string
	// traces matches any sign of the objects.
	traces *regexp.Regexp
}

func newPrivate(t *testing.T, root *endpoint, nodeID string) *private {
	root.ok("PUT", "namespace", `{"Name": "private"}`)
	root.ok("PUT", "namespace", `{"Name": "other"}`)
	root.ok("PUT", "node/pools", `{"Name": "private"}`)
	root.run("private", `namespace = "private"`, "update { min_healthy_time = \"1ms\" }\nscaling { max = 2 }")
	root.ok("PUT", "var/private?namespace=private", `{"Items": {"k": "private"}}`)
	token := root.token("private", allOfOther)
	role := put[api.ACLRole](root, "acl/role", `{"Name": "private", "Policies": [{"Name": "private"}]}`)

	const hostVolume = "00000000-0000-0000-0000-00000000beef"
	csiVolume := new(model.CSIVolume)
	csiVolume.Namespace, csiVolume.ID = "private", "private"
	for _, cmd := range []model.Command{
		&model.PutCSIVolume{Volume: csiVolume},
		&model.PutDynamicVolume{Volume: &model.DynamicVolume{ID: hostVolume, Namespace: "private", Name: "private", NodeID: nodeID}},
	} {
		_, err := root.server.Core.Apply(cmd)
		must.NoError(t, err)
	}
	alloc, deployment := root.awaitRunning("private"), root.awaitFirst("deployments?namespace=private")
	root.await("the deployment", func() bool { return get[object](root, "deployment/"+deployment).Status == "successful" })

	p := &private{root: root, nodeID: nodeID, ids: [][2]string{
		{"/deployment/", deployment}, {"/allocation/", alloc}, {"/client/fs/", alloc},
		{"/evaluation/", root.awaitFirst("evaluations?namespace=private")},
		{"/scaling/policy/", root.awaitFirst("scaling/policies?namespace=private")},
		{"/volume/host/", hostVolume}, {"/volume/csi/", "private"}, {"/acl/token/", token.AccessorID}, {"/acl/role/:", role.ID},
	}}
	traces := []string{root.secret, token.SecretID}
	for _, id := range p.ids {
		traces = append(traces, id[1])
	}
	p.traces = regexp.MustCompile(strings.Join(traces, "|"))
	return p
}

func (p *private) path(row routeRow) string {
	value := "private"
	if i := slices.IndexFunc(p.ids, func(id [2]string) bool { return strings.Contains(row.Path, id[0]) }); i >= 0 {
		value = p.ids[i][1]
	} else if strings.HasPrefix(row.Path, "/v1/node/:id") {
		value = p.nodeID
	} else if strings.Contains(row.Path, ":id") && row.Scope == "namespace" {
		p.root.t.Errorf("%s names an object by ID: give newPrivate one", row.Path)
	}
	path := regexp.MustCompile(`[:*]\w+`).ReplaceAllString(row.Path, value) + "?"
	switch {
	case row.Path == "/v1/job/*id/action":
		return path + "allocID=" + p.ids[1][1]
	case strings.HasPrefix(row.Path, "/v1/client/") && (row.Scope == "node" || row.Scope == "management"):
		return path + "node_id=" + p.nodeID
	case row.Path == "/v1/event/stream":
		return path + "index=1"
	}
	return path
}

// bodies are aimed at the private objects, by every field that can name a namespace.
func (p *private) bodies(row routeRow) []string {
	var searches []string
	switch row.Path {
	case "/v1/jobs", "/v1/job/*id", "/v1/job/*id/plan", "/v1/validate/job":
		job := p.root.registration(jobFile("private", `namespace = "private"`, "count = 0"))
		return []string{job, strings.TrimSuffix(job, "}") + `, "Namespace": "private"}`, strings.TrimSuffix(job, "}") + `, "Namespace": "other"}`}
	case "/v1/var/*path":
		return []string{`{"Namespace": "private", "Items": {"k": "changed"}}`}
	case "/v1/volumes", "/v1/volume/csi/:id", "/v1/volume/csi/:id/create":
		return []string{`{"Volumes": [{"ID": "private", "Namespace": "private"}]}`}
	case "/v1/volume/host/create", "/v1/volume/host/register":
		return []string{`{"Volume": {"Name": "new", "Namespace": "private"}}`}
	case "/v1/job/*id/scale":
		return []string{`{"Namespace": "private", "Count": 2, "Target": {"Group": "g"}}`}
	case "/v1/job/*id/stable", "/v1/job/*id/revert", "/v1/job/*id/evaluate", "/v1/job/*id/dispatch":
		return []string{`{"Namespace": "private", "JobID": "private"}`}
	case "/v1/search":
		searches = []string{`"Prefix": ""`}
	case "/v1/search/fuzzy":
		searches = []string{`"Text": "priv"`, `"Text": "00"`}
	default:
		return []string{`{"Namespace": "private"}`}
	}
	for i, search := range searches {
		searches[i] = `{"Namespace": "private", "Context": "all", ` + search + "}"
	}
	return searches
}

// dump is all that a write could have changed.
func (p *private) dump() (all []string) {
	for _, path := range strings.Fields(`jobs? job/private? job/private/versions? job/private/scale? allocations? evaluations? deployments? vars?
		volumes?type=csi volumes?type=host namespaces? node/pools? nodes? acl/policies? acl/roles? acl/tokens? operator/scheduler/configuration?`) {
		all = append(all, p.root.ok("GET", path+"&namespace=private", ""))
	}
	return all
}

// ask reads the event stream up to the job "last".
func ask(e *endpoint, method, path, body string) answer {
	request := e.request(method, "", body)
	request.URL, _ = request.URL.Parse(path)
	if !strings.Contains(path, "/event/stream") {
		return e.send(request)
	}
	response, err := transport.RoundTrip(request)
	must.NoError(e.t, err)
	defer response.Body.Close()
	got := answer{status: response.StatusCode}
	for lines := bufio.NewScanner(response.Body); !strings.Contains(got.body, `"Key":"last"`) && lines.Scan(); {
		got.body += lines.Text()
	}
	return got
}

func TestNoRouteGivesAStrangerAnything(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	// Its own configuration leaves ACLs off, which must open nothing.
	node, nodeID := root.addClient()
	p := newPrivate(t, root, nodeID)
	neighbour := root.token("neighbour", allOfOther).SecretID
	expired := put[api.ACLToken](root, "acl/token", `{"Type": "management", "ExpirationTTL": "1ms"}`).SecretID
	root.await("the expiry", func() bool { return root.as(expired).call("GET", "jobs", "").status == http.StatusForbidden })
	root.run("last", `namespace = "other"`, "count = 0")
	before := p.dump()

	// Reads come first: a write may put the private names into the neighbour's own namespace.
	rows := routeRows()
	isRead := func(row routeRow) bool {
		return row.Method == http.MethodGet || strings.HasPrefix(row.Path, "/v1/search")
	}
	rows = append(slices.DeleteFunc(slices.Clone(rows), func(row routeRow) bool { return !isRead(row) }), slices.DeleteFunc(rows, isRead)...)
	for _, row := range rows {
		if row.Scope == "none" || row.Scope == "its own proof" {
			test.SliceContains(t, openRoutes, row.Path, test.Sprint("a route that needs no token"))
			continue
		}
		paths, bodies := []string{p.path(row)}, []string{""}
		if row.Method == http.MethodPut {
			bodies = p.bodies(row)
		} else if row.Path == "/v1/volumes" {
			paths = []string{paths[0] + "type=csi", paths[0] + "type=host"}
		}
		for who, secret := range map[string]string{"no token": "", "expired": expired, "neighbour": neighbour} {
			namespaces := []string{"private", "*", "other", ""}
			if who != "neighbour" {
				namespaces = namespaces[:2]
			}
			for _, namespace := range namespaces {
				for i := range 2 * len(paths) * len(bodies) {
					via, path, body := []*endpoint{root, node}[i%2], paths[i/2%len(paths)]+"&namespace="+namespace, bodies[i/2%len(bodies)]
					got := ask(via.as(secret), row.Method, path, body)
					what := test.Sprintf("%s: %s %s %.80s: %d %.300s", who, row.Method, path, body, got.status, got.body)
					if who == "expired" || !mayBeAnswered(row, who, namespace, body) {
						test.Eq(t, "403 Permission denied", fmt.Sprint(got.status, " ", got.body), what)
					} else if isRead(row) && got.status == http.StatusOK {
						test.False(t, p.traces.MatchString(got.body), what)
					}
				}
			}
		}
	}
	must.Eq(t, before, p.dump())

	// The same requests find the objects, given a token that may.
	for _, path := range strings.Fields(`jobs? allocations? evaluations? deployments? vars? scaling/policies? volumes?type=csi volumes?type=host
		namespaces? node/pools? acl/policies? acl/roles? event/stream?index=1`) {
		test.RegexMatch(t, p.traces, ask(node.as(root.secret), "GET", "/v1/"+path+"&namespace=*", "").body, test.Sprint(path))
	}
	reader := root.as(root.token("nodes", `node { policy = "read" } node_pool "default" { policy = "read" }`).SecretID)
	for _, path := range []string{"node/" + nodeID + "/allocations", "node/pool/default/jobs?namespace=*"} {
		test.RegexMatch(t, p.traces, root.ok("GET", path, ""))
		test.Eq(t, "[]", reader.ok("GET", path, ""))
	}
}

var byID = regexp.MustCompile(`/(allocation|evaluation|deployment|client/fs|scaling/policy)/|/action$`)

// mayBeAnswered reports whether a request can be read as one for what the caller does have.
func mayBeAnswered(row routeRow, who, namespace, body string) bool {
	switch {
	case row.Scope == "per result":
		return true
	case who != "neighbour", byID.MatchString(row.Path), strings.HasPrefix(body, `{"Volumes"`):
		return false
	case row.Scope == "namespace", row.Scope == "variables":
		return namespace == "other" || namespace == "" && strings.HasSuffix(body, `"other"}`) ||
			namespace == "*" && (row.Method == http.MethodGet || row.Path == "/v1/jobs/parse")
	}
	return row.Scope == "plugin"
}
