package service

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provider/consul"
)

func TestCriticalCheckWithoutOutputFailsOnceItMustHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := check{id: "c", ServiceCheck: api.ServiceCheck{Interval: 10 * time.Second, Timeout: 2 * time.Second}}
		e := &entry{instance: &instance{checks: []check{c}}, results: map[string]result{}}
		after := func(says state) state {
			e.applyStatus(consul.Status{Checks: map[string]*consulapi.AgentCheck{consulCheckPrefix + "c": {Status: string(says)}}})
			return e.results["c"].state
		}
		registered := consul.Status{}

		e.applyStatus(registered)
		time.Sleep(11 * time.Second)
		must.Eq(t, pending, after(critical))
		time.Sleep(time.Second)
		must.Eq(t, critical, after(critical))
		// A new token means a new registration, which must not start the count anew.
		e.applyStatus(registered)
		must.Eq(t, critical, after(critical))

		// Consul's agent restarts.
		e.applyStatus(consul.Status{Err: errors.New("outage")})
		time.Sleep(time.Minute)
		must.Eq(t, pending, after(critical))
		must.Eq(t, passing, after(passing))
		must.Eq(t, critical, after(critical))
	})
}
