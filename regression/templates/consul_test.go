package templates

import (
	"testing"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func TestConsulDataAndOutage(t *testing.T) {
	t.Parallel()
	consul := peer.StartConsul(t, "")
	fill := func(value string) {
		must.NoError(t, consul.Agent().ServiceRegister(&consulapi.AgentServiceRegistration{Name: "db", Port: 5432, Tags: []string{"main"}}))
		_, err := consul.KV().Put(&consulapi.KVPair{Key: "app/k", Value: []byte(value)}, nil)
		must.NoError(t, err)
	}
	r := newRig(t, "consul_retry {\nattempts = 1\nmax_backoff = \"100ms\"\n}", consul.Config(""))
	web := r.probe("web", block("local/a", `{{ key "app/k" }} {{ keyOrDefault "no" "default" }} {{ keyExists "no" }} `+
		`{{ range safeLs "app" }}{{ .Key }}{{ end }} {{ range $tag, $all := service "db" | byTag }}{{ $tag }}:{{ (index $all 0).Port }}{{ end }} `+
		`{{ datacenters }} {{ len nodes }} {{ with node }}{{ with .Node }}{{ .Address }}{{ end }}{{ end }}`, signal))
	const rest = " default false k main:5432 [dc1] 1 127.0.0.1"
	web.awaitEvent("kv.block(app/k)")
	fill("one")
	started := r.AwaitEvent("web", harness.Started)
	web.awaitFile("local/a", "one"+rest)

	consul.Kill()
	must.StrContains(t, web.awaitEvent("Retrying: "), "from Consul")
	must.Eq(t, "one"+rest, web.read("local/a"))
	consul.Start()
	fill("two")
	web.awaitFile("local/a", "two"+rest)
	r.AwaitEvent("web", harness.Signalled)
	must.True(t, started.Alive())
}

func TestNomadServices(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "")
	web := r.probe("web", block("local/a", `[{{ range nomadService "db" }}{{ .Name }}{{ end }}|`+
		`{{ range nomadService 1 (env "NOMAD_ALLOC_ID") "db" }}{{ .Tags }}{{ end }}|{{ range nomadServices }}{{ .Name }}{{ end }}]`, signal))
	web.awaitFile("local/a", "[||]")
	r.run("db", "network {\nport \"p\" {}\n}\nservice {\nname = \"db\"\nport = \"p\"\ntags = [\"main\"]\nprovider = \"nomad\"\n}", r.Probe(harness.Probe{Name: "db"}))
	web.awaitFile("local/a", "[db|[main]|db]")
	r.MustRun("job", "stop", "db")
	web.awaitFile("local/a", "[||]")
}
