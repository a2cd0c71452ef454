package routes_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestListsOfAllNamespacesHoldWhatTheTokenMayRead(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	root.addClient(aclsOn)
	const hostVolume = "00000000-0000-0000-0000-00000000beef"
	for _, namespace := range []string{"open", "closed"} {
		root.ok("PUT", "namespace", fmt.Sprintf(`{"Name": %q}`, namespace))
		for _, id := range []string{"db", "web"} {
			root.run(id, fmt.Sprintf("namespace = %q", namespace), "")
			root.ok("PUT", "var/app/"+id+"?namespace="+namespace, `{"Items": {"k": "v"}}`)
			volume := new(model.CSIVolume)
			volume.Namespace, volume.ID = namespace, id
			_, err := root.server.Core.Apply(&model.PutCSIVolume{Volume: volume})
			must.NoError(t, err)
		}
	}
	root.ok("PUT", "jobs", strings.Replace(root.registration(jobFile("plugin", "", "count = 0")), `"Driver":`, `"CSIPluginConfig": {"ID": "app", "Type": "node"}, "Driver":`, 1))
	root.await("the allocations", func() bool { return len(root.ids("allocations?namespace=*")) == 4 })
	user := root.as(root.token("user", `namespace "open" {
		policy       = "write"
		capabilities = ["host-volume-write"]
		variables { path "app/web" { capabilities = ["read"] } }
	}`).SecretID)

	for _, list := range []string{"jobs?", "allocations?", "evaluations?", "deployments?", "volumes?type=csi"} {
		own, closed := root.ids(list+"&namespace=open"), root.ids(list+"&namespace=closed")
		must.GreaterEq(t, 2, min(len(own), len(closed)), must.Sprint(list))
		test.SliceContainsAll(t, own, user.ids(list+"&namespace=*"), test.Sprint(list))
		test.Eq(t, own[:1], user.ids(list+"&namespace=*&prefix="+own[0][:len(own[0])/2]), test.Sprint(list))
	}

	for path, body := range map[string]string{"search": `"Prefix": "app"`, "search/fuzzy": `"Text": "app"`} {
		search := func(e *endpoint) string { return e.ok("PUT", path+"?namespace=*", `{"Context": "all", `+body+"}") }
		for _, hidden := range []string{"app/db", `"app"`} {
			test.StrContains(t, search(root), hidden)
			test.StrNotContains(t, search(user), hidden)
		}
		test.StrContains(t, search(user), "app/web")
		test.StrNotContains(t, search(user), "closed")
	}

	test.Eq(t, "[]", user.ok("GET", "vars?namespace=open&prefix=none", ""))
	for _, path := range []string{"var/app/web", "var/absent", "vars"} {
		test.Eq(t, http.StatusForbidden, root.as(hostVolume).call("GET", path+"?namespace=open", "").status, test.Sprint(path))
	}

	// The ID of another namespace's volume is of no use.
	_, err := root.server.Core.Apply(&model.PutDynamicVolume{Volume: &model.DynamicVolume{ID: hostVolume, Namespace: "closed", Name: "data", NodeID: root.ids("nodes")[0]}})
	must.NoError(t, err)
	before := root.ok("GET", "volume/host/"+hostVolume+"?namespace=closed", "")
	for _, request := range []string{"PUT create", "PUT register", "DELETE " + hostVolume} {
		method, last, _ := strings.Cut(request, " ")
		got := user.call(method, "volume/host/"+last+"?namespace=open", `{"Volume": {"Name": "data", "ID": "`+hostVolume+`"}}`)
		test.Eq(t, http.StatusNotFound, got.status, test.Sprint(request, ": ", got.body))
	}
	test.Eq(t, before, root.ok("GET", "volume/host/"+hostVolume+"?namespace=closed", ""))
}

func TestRightsThroughRolesOutliveADeletedPolicy(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	node, _ := root.addClient(aclsOn)
	root.run("web", "", "")
	alloc := root.awaitRunning("default")
	root.policy("watch", watchEverything)
	root.policy("gone", `node { policy = "read" }`)
	for _, role := range []string{"a", "b"} {
		root.ok("PUT", "acl/role", fmt.Sprintf(`{"Name": %q, "Policies": [{"Name": "gone"}, {"Name": "watch"}]}`, role))
	}
	token := func(ttl string) string {
		return put[api.ACLToken](root, "acl/token", `{"Type": "client", "Policies": ["gone"], "Roles": [{"Name": "a"}, {"Name": "b"}], "ExpirationTTL": "`+ttl+`"}`).SecretID
	}
	secret, brief := token("1h"), token("2s")
	expiring := root.as(brief).open("GET", "event/stream", "") //nolint:bodyclose // open does
	root.ok("DELETE", "acl/policy/gone", "")

	for _, via := range []*endpoint{root.as(secret), node.as(secret)} {
		test.Eq(t, http.StatusForbidden, via.call("GET", "nodes", "").status)
		test.Eq(t, []string{"web"}, via.ids("jobs"))
		via.ok("GET", "client/fs/logs/"+alloc+"?task=t&type=stdout", "")
		test.NoError(t, via.exec(alloc, "echo begun")("stdout"))

		// With nothing to report, the first line comes well before the first heartbeat.
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
		stream, err := transport.RoundTrip(via.request("GET", "event/stream?topic=Job:none", "").WithContext(ctx))
		must.NoError(t, err)
		line, err := bufio.NewReader(stream.Body).ReadString('\n')
		test.NoError(t, err)
		test.Eq(t, "{}\n", line)
		stream.Body.Close()
		cancel()
	}

	rest, _ := io.ReadAll(expiring.Body)
	test.StrContains(t, string(rest), "Permission denied")
}
