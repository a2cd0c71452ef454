package routes_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const watchEverything = `
agent { policy = "read" }
namespace "default" {
  policy       = "write"
  capabilities = ["alloc-node-exec"]
}`

// exec starts a command as a browser does, with the token in the first message. It
// returns a function that reads until the output holds a text, or the socket closes.
func (e *endpoint) exec(alloc, script string) func(text string) error {
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	e.t.Cleanup(cancel)
	command := url.QueryEscape(fmt.Sprintf(`["/bin/sh", "-c", %q]`, script))
	conn, _, err := websocket.Dial(ctx, e.url+"/v1/client/allocation/"+alloc+"/exec?task=t&ws_handshake=true&command="+command, nil) //nolint:bodyclose // the library does
	must.NoError(e.t, err)
	e.t.Cleanup(func() { _ = conn.CloseNow() })
	must.NoError(e.t, conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"version": 1, "auth_token": %q}`, e.secret)))
	return func(text string) error {
		for {
			if _, frame, err := conn.Read(ctx); err != nil || strings.Contains(string(frame), text) {
				return err
			}
		}
	}
}

func TestALapsedTokenEndsItsStreams(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	node, _ := root.addClient(aclsOn)
	root.run("web", "", "")
	alloc := root.awaitRunning("default")

	for name, lapse := range map[string]func(api.ACLToken){
		"revoked":  func(token api.ACLToken) { root.ok("DELETE", "acl/token/"+token.AccessorID, "") },
		"narrowed": func(api.ACLToken) { root.policy("narrowed", `namespace "default" { capabilities = ["alloc-exec"] }`) },
	} {
		token := root.token(name, watchEverything)
		var streams []*http.Response
		var sessions []func(string) error
		blocked := make(chan answer, 2)
		for _, via := range []*endpoint{root.as(token.SecretID), node.as(token.SecretID)} {
			go func() { blocked <- via.call("GET", "job/after-"+name+"?index=1000000", "") }()
			paths := []string{"event/stream", "client/fs/logs/" + alloc + "?task=t&type=stdout&follow=true", "client/fs/stream/" + alloc + "?path=alloc/logs/t.stdout.0"}
			for _, path := range paths {
				streams = append(streams, via.open("GET", path, "")) //nolint:bodyclose // open does
			}
			sessions = append(sessions, via.exec(alloc, "echo begun; exec sleep 600"))
			must.NoError(t, sessions[len(sessions)-1]("stdout"))
		}
		// A change that takes nothing away ends nothing.
		root.policy(name, watchEverything+`quota { policy = "read" }`)
		root.run("before-"+name, "", "count = 0")
		for seen := []byte{}; !strings.Contains(string(seen), "before-"+name); {
			chunk := make([]byte, 4096)
			n, err := streams[0].Body.Read(chunk)
			must.NoError(t, err)
			seen = append(seen, chunk[:n]...)
		}

		lapse(token)
		root.run("after-"+name, "", "count = 0")
		for _, stream := range streams {
			test.Eq(t, http.StatusOK, stream.StatusCode)
			rest, err := io.ReadAll(stream.Body)
			test.Error(t, err, test.Sprint("a cut stream must not look complete"))
			test.StrNotContains(t, string(rest), "after-"+name)
			if strings.Contains(stream.Request.URL.Path, "event") {
				test.StrContains(t, string(rest), `{"Err":"Permission denied"}`)
			}
		}
		for _, read := range sessions {
			test.ErrorContains(t, read("exited"), "Permission denied")
			test.Eq(t, http.StatusForbidden, (<-blocked).status)
		}
	}

	brief := put[api.ACLToken](root, "acl/token", `{"Type": "management", "ExpirationTTL": "300ms"}`)
	test.Eq(t, http.StatusForbidden, root.as(brief.SecretID).call("GET", "jobs?index=1000000", "").status)

	test.ErrorContains(t, node.exec(alloc, "echo begun")("stdout"), "Permission denied")
	isolatedOnly := root.token("isolated", `namespace "default" { policy = "write" }`)
	test.ErrorContains(t, root.as(isolatedOnly.SecretID).exec(alloc, "echo begun")("stdout"), "Permission denied")
}

func TestAServerHoldsAClientWithoutACLsToThem(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	node, nodeID := root.addClient()
	request := root.as("").request("GET", "client/metadata?node_id="+nodeID, "")
	request.Header.Set("Connection", "X-Drover-Enforce-ACL")
	must.Eq(t, http.StatusForbidden, root.send(request).status)
	must.Eq(t, http.StatusForbidden, node.call("GET", "jobs", "").status)
}
