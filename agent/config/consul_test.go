package config

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestConsulSourcesInOrder(t *testing.T) {
	t.Setenv("CONSUL_HTTP_ADDR", "from-env:1")
	t.Setenv("CONSUL_HTTP_TOKEN", "secret-of-env")
	t.Setenv("CONSUL_HTTP_SSL", "true")
	t.Setenv("CONSUL_HTTP_SSL_VERIFY", "false")
	c, _ := loadDev(t)
	must.Eq(t, "from-env:1 secret-of-env", c.Consul.Address+" "+c.Consul.Token)
	must.True(t, c.Consul.SSL && !c.Consul.VerifySSL && !c.Client.DeniesFingerprint("consul"))

	c, warnings := load(t, append(withFiles(t, `
		consul {
			address = "from-file:1"
			ssl = false
			auth = "user:secret-password"
			service_identity { aud = ["consul.io"], ttl = "1h" }
			grpc_address = "a:1"
		}
		consul { name = "second", address = "other:1" }
		client { options { "fingerprint.blacklist" = "consul" } }`), "-dev", "-consul-token=secret-of-flag", "-consul-auto-advertise=false")...)
	must.Eq(t, "from-file:1 secret-of-flag", c.Consul.Address+" "+c.Consul.Token)
	must.True(t, !c.Consul.SSL && !c.Consul.AutoAdvertise && c.Client.DeniesFingerprint("consul"))
	must.Eq(t, time.Hour, c.Consul.ServiceIdentity.TTL)
	must.Nil(t, c.Consul.TaskIdentity)
	must.Len(t, 2, warnings)
	must.StrContains(t, warnings[0], "consul.grpc_address: has no effect")
	must.StrContains(t, warnings[1], `the block named "second" has no effect`)

	shown, err := json.Marshal(c.Public())
	must.NoError(t, err)
	must.StrContains(t, string(shown), "from-file:1")
	must.StrNotContains(t, string(shown), "secret-")
}
