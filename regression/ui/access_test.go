package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestSignIn(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, ACLs: true})
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})))
	reader := c.Token("reader", `namespace "default" { policy = "read" }`)
	b := newTab(t, c, "status of 403")

	b.open("jobs/web@default")
	b.sees("main", "You need a token to read this job")
	b.inspect("forbidden")
	b.press("Sign in.")
	b.fill("[name=secret]", "99999999-2222-4333-8444-555555555555")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=secret]"), "\r"))
	b.sees("main [role=alert]", "does not accept this token")
	b.inspect("sign-in")
	b.fill("[name=secret]", " "+reader.SecretID+" ")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=secret]"), "\r"))
	b.sees(headingState, "running")

	b.press("Stop")
	b.sees("dialog[open]")
	b.press("Stop job")
	b.sees("dialog [role=alert]", "Not allowed")
	must.False(t, *readJob(t, c, "web").Stop)

	// A reader gets the definition of a job with credentials as JSON, without them.
	c.Submit(harness.OneTask("private", "service", "count = 0", harness.ShellTask("true")+"\n"+`artifact { source = "http://me:planted@127.0.0.1:0/a" }`))
	b.open("jobs/private@default/definition")
	b.sees("main", "without its credentials")
	b.await(`document.querySelector('textarea').value.includes('http://[REDACTED]@')`)

	b.visit("clients")
	b.sees("main", "Your token may not read the nodes")

	// An open page says why it has gone blank, without waiting for its next look at the token.
	b.visit("jobs")
	b.sees("tr", "web")
	b.await(`(window.setTimeout = ((real) => (run, ms) => real(run, ms >= 30000 ? 1e9 : ms))(setTimeout.bind(window)))`)
	b.await(`document.dispatchEvent(new Event('visibilitychange'))`)
	c.MustRun("acl", "token", "delete", reader.AccessorID)
	b.sees(".alerts", "expired or was deleted")
	must.StrNotContains(t, b.text("main"), "web")

	link := strings.TrimPrefix(strings.TrimSpace(c.MustRun("ui", "-show-url", "-authenticate").Stdout), "URL for web UI: ")
	must.StrNotContains(t, link, harness.ManagementToken)
	b.do(chromedp.Navigate(link))
	b.sees("tr", "web")
	b.await(`!location.search`)
	b.visit("settings/tokens")
	b.sees("main", "management")
	b.press("Sign out")
	b.await(`localStorage.length === 0 && document.querySelector('[name=secret]')`)
}

// otherSite tries each way that a page has to send a request, and then sets done.
const otherSite = `<!doctype html><link rel="icon" href="data:,"><iframe name="sink"></iframe>
<form method="post" enctype="text/plain" target="sink" action="%[1]s/v1/namespace"><input name='{"Name":"by-form","Description":"' value='"}'></form>
<script type="module">
const tried = (start) => new Promise((end) => start(end));
await fetch('%[1]s/v1/namespace', {method: 'POST', mode: 'no-cors', body: '{"Name":"by-fetch"}'}).catch(() => {});
await tried((end) => { document.querySelector('iframe').onload = end; document.forms[0].submit(); });
for (const path of ['client/gc', 'client/allocation/%[2]s/gc']) {
  await tried((end) => Object.assign(new Image(), {referrerPolicy: 'no-referrer', onerror: end, src: '%[1]s/v1/' + path}));
}
const socket = new WebSocket('%[1]s/v1/client/allocation/%[3]s/exec?task=main&command=["/bin/true"]'.replace('http', 'ws'));
window.done = await tried((end) => Object.assign(socket, {onopen: () => end('opened'), onerror: () => end('refused')}));
</script>`

func TestAnotherSiteChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Config: allowName + `http_api_response_headers { "Access-Control-Allow-Origin" = "*" }`})
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})))
	c.Submit(harness.OneTask("once", "batch", "", harness.ShellTask("true")))
	running, ended := c.AwaitAllocs(1, "web", api.AllocClientStatusRunning)[0], c.AwaitAllocs(1, "once", api.AllocClientStatusComplete)[0]
	b := newTab(t, c, "403", "ERR_BLOCKED_BY_RESPONSE", "frame-ancestors").byName()

	// A browser says more of where a request comes from when it goes to 127.0.0.1.
	for _, agent := range []string{b.base, c.Server().URL()} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, otherSite, agent, ended.ID, running.ID)
		}))
		defer site.Close()
		b.do(chromedp.Navigate(site.URL))
		b.await(`window.done === 'refused'`)
		leader, err := evaluate[string](b, `fetch(%q).then((answer) => answer.json())`, agent+"/v1/status/leader")
		must.NoError(t, err)
		must.Eq(t, c.Server().RPCAddress(), leader)
	}

	// A site whose own name leads to the agent has the agent's origin.
	b.do(chromedp.Navigate(strings.Replace(b.base, "agent.test", "rebound.test", 1) + "/v1/jobs"))
	b.await(`document.body.innerText.includes('http_allowed_hosts')`)

	namespaces, _, err := c.API().Namespaces().List(nil)
	must.NoError(t, err)
	must.Len(t, 1, namespaces)
	c.MustRun("alloc", "fs", ended.ID, "alloc")

	// The same GET from a program does remove the files.
	c.MustRun("operator", "api", "-X", "GET", "/v1/client/allocation/"+ended.ID+"/gc")
	c.Await("the files to go", func() bool { return c.Run("alloc", "fs", ended.ID, "alloc").Code != 0 })
}
