package service

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/model"
)

func TestAddressModes(t *testing.T) {
	host := networks{ports: []model.Port{{Label: "http", HostIP: "host", Value: 20000, To: 80}, {Label: "own", Task: "other", Value: 1}}}
	bridged, contained := host, host
	bridged.allocIP, bridged.allocIPv6 = "alloc", "alloc6"
	contained.task, contained.driver = "web", &driver.Address{IP: "driver", Ports: map[string]int{"mapped": 81}}
	advertised := contained
	advertised.driver = &driver.Address{IP: "driver", Advertise: true}
	for _, c := range []struct {
		in                        networks
		mode, custom, label, want string
	}{
		{bridged, "auto", "", "http", "{host 20000} <nil>"},
		{host, "auto", "", "", "{ 0} <nil>"},
		{host, "auto", "", "8080", "{ 8080} <nil>"},
		{advertised, "auto", "example.com", "http", "{example.com 20000} <nil>"},
		{host, "host", "example.com", "http", "{host 20000} <nil>"},
		{bridged, "alloc", "", "http", "{alloc 80} <nil>"},
		{bridged, "alloc_ipv6", "", "9", "{alloc6 9} <nil>"},
		{contained, "auto", "", "http", "{host 20000} <nil>"},
		{advertised, "auto", "", "http", "{driver 80} <nil>"},
		{contained, "driver", "", "mapped", "{driver 81} <nil>"},
		{host, "alloc", "", "http", "needs a bridge or CNI network"},
		{host, "driver", "", "http", "needs a task whose driver"},
		{host, "host", "", "own", `there is no port "own"`},
	} {
		must.StrContains(t, fmt.Sprint(c.in.find(c.mode, c.custom, c.label)), c.want, must.Sprint(c))
	}
}

func TestWhenAGroupsServiceIsOffered(t *testing.T) {
	group := &api.TaskGroup{Tasks: []*api.Task{{Name: "a"}, {Name: "b"}}}
	fresh := provide.TaskView{Phase: lifecycle.Waiting}
	up := provide.TaskView{Phase: lifecycle.Running, StartedAt: time.Now()}
	stopping, between := up, up
	stopping.Stopping, between.Phase = true, lifecycle.Waiting
	offered := func(task string, a, b provide.TaskView, ending bool) bool {
		d := declared{Service: &api.Service{Name: "web", TaskName: task}, group: group}
		return d.inCatalog(provide.View{Tasks: map[string]provide.TaskView{"a": a, "b": b}, Ending: ending})
	}
	must.True(t, offered("", fresh, fresh, false))
	must.True(t, offered("", stopping, up, false))
	must.False(t, offered("a", stopping, up, false))
	must.False(t, offered("", stopping, between, false))
	must.False(t, offered("", up, up, true))
}

func TestLooksUp(t *testing.T) {
	for text, want := range map[string]bool{
		`[[ service "web" "any" ]]`: true, `[[ nomadService "primary.web|any" ]]`: true, `[[ service (env "NAME") ]]`: true, `[[ "web" | service ]]`: true,
		`[[ service "web-db" ]]`: false, `{{ service "web" }} [[ key "service" ]]`: false, `[[ services ]]`: false,
	} {
		must.Eq(t, want, looksUp(&api.Template{EmbeddedTmpl: &text, LeftDelim: new("[["), RightDelim: new("]]")}, "web"), must.Sprint(text))
	}
}

func TestOnlyARealFailureCountsTowardsARestart(t *testing.T) {
	c := check{id: "c", ServiceCheck: api.ServiceCheck{Interval: time.Second, CheckRestart: &api.CheckRestart{Limit: 3, Grace: new(time.Hour), IgnoreWarnings: true}}}
	e := &entry{instance: &instance{checks: []check{c}}, results: map[string]result{}}
	started := time.Now()
	dueAfter := func(status consul.Status) time.Time {
		e.applyStatus(status)
		return e.restartDue(c, provide.View{Tasks: map[string]provide.TaskView{"web": {StartedAt: started}}}, []string{"web"})
	}
	says := func(status, output string) consul.Status {
		return consul.Status{Checks: map[string]*consulapi.AgentCheck{consulCheckPrefix + "c": {Status: status, Output: output}}}
	}
	must.Eq(t, started.Add(time.Hour+2*time.Second), dueAfter(says("critical", "refused")))
	must.True(t, dueAfter(consul.Status{Err: errors.New("outage")}).IsZero())
	must.True(t, dueAfter(says("critical", "")).IsZero())
	must.True(t, dueAfter(says("warning", "busy")).IsZero())
}

func TestHTTPCheck(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed off the task") }))
	defer elsewhere.Close()
	task := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintf(w, "%s %s%s %s%*s", r.Method, r.Host, r.URL, body, 2*maxOutput, "")
	}))
	defer task.Close()
	c := check{target: address{port: task.Listener.Addr().(*net.TCPAddr).Port}, ServiceCheck: api.ServiceCheck{
		Type: "http", Protocol: "https", Method: "POST", Path: "a?b=c", Body: "body", Header: map[string][]string{"host": {"web"}}, Timeout: time.Minute,
	}}
	must.StrContains(t, probe(t.Context(), c).output, "certificate")

	c.TLSSkipVerify = true
	r := probe(t.Context(), c)
	must.Eq(t, critical, r.state)
	must.StrHasPrefix(t, "POST web/a?b=c body", r.output)
	must.Eq(t, maxOutput, len(r.output))

	c.Path = "/away"
	must.Eq(t, passing, probe(t.Context(), c).state)
}
