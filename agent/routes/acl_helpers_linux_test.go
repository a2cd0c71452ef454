package routes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

const aclsOn = "-acl-enabled"

// startGuarded runs a server with ACLs, and calls it with the bootstrap token.
func startGuarded(t *testing.T, flags ...string) *endpoint {
	e := startServer(t, append(flags, aclsOn)...)
	return e.as(put[api.ACLToken](e, "acl/bootstrap", "").SecretID)
}

func (e *endpoint) as(secret string) *endpoint {
	other := *e
	other.secret = secret
	return &other
}

func put[T any](e *endpoint, path, body string) (value T) {
	e.t.Helper()
	must.NoError(e.t, json.Unmarshal([]byte(e.ok("PUT", path, body)), &value))
	return value
}

func (e *endpoint) policy(name, rules string) {
	e.t.Helper()
	e.ok("PUT", "acl/policy/"+name, fmt.Sprintf(`{"Name": %q, "Rules": %q}`, name, rules))
}

// token makes a policy, and a token that has it.
func (e *endpoint) token(name, rules string) api.ACLToken {
	e.t.Helper()
	e.policy(name, rules)
	return put[api.ACLToken](e, "acl/token", fmt.Sprintf(`{"Type": "client", "Policies": [%q]}`, name))
}

// open begins a request whose answer may never end.
func (e *endpoint) open(method, path, body string) *http.Response {
	e.t.Helper()
	response, err := transport.RoundTrip(e.request(method, path, body))
	must.NoError(e.t, err)
	e.t.Cleanup(func() { response.Body.Close() })
	return response
}

// awaitRunning returns the first allocation in a namespace, once it runs.
func (e *endpoint) awaitRunning(namespace string) string {
	e.t.Helper()
	id := e.awaitFirst("allocations?namespace=" + namespace)
	e.await("the task", func() bool { return get[object](e, "allocation/"+id).ClientStatus == "running" })
	return id
}
