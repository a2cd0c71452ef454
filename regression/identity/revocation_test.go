package identity

import (
	"errors"
	"net/http"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func statusOf(err error) int {
	if answer, ok := errors.AsType[api.UnexpectedResponseError](err); ok {
		return answer.StatusCode()
	} else if err != nil {
		return 0
	}
	return http.StatusOK
}

func TestTokenEndsWithItsRight(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ACLs: true})
	const withToken = "\nidentity { env = true }\n"
	secret := put(t, c, "nomad/jobs", "for every job")
	status := func(token string, index uint64) int {
		_, err := c.API().Raw().Query("/v1/var/nomad/jobs", new(api.Variable), &api.QueryOptions{AuthToken: token, WaitIndex: index})
		return statusOf(err)
	}

	slowJob := harness.OneTask("slow", "service", "", c.Probe(harness.Probe{Name: "slow", Stubborn: true, Gate: "end"})+withToken+`kill_timeout = "30s"`)
	c.Submit(slowJob)
	slow := environment(t, c.AwaitEvent("slow", harness.Started))["NOMAD_TOKEN"]
	c.MustRun("job", "stop", "-detach", "slow")
	c.AwaitEvent("slow", harness.Signalled)
	test.Eq(t, 200, status(slow, 0), test.Sprint("while it stops"))
	c.MustRun("job", "stop", "-purge", "-detach", "slow")
	test.Eq(t, 403, status(slow, 0), test.Sprint("once its job is purged"))
	c.Submit(slowJob)
	test.Eq(t, 403, status(slow, 0), test.Sprint("once another job has its name"))
	c.Open("end")

	token := environment(t, submit(c, "web", withToken))["NOMAD_TOKEN"]
	must.Eq(t, 200, status(token, 0))
	blocked := make(chan int, 1)
	go func() { blocked <- status(token, secret.ModifyIndex) }()
	client := c.Clients()[0]
	node := client.AwaitNode("ready").ID
	client.Kill()
	_, _, err := c.API().Nodes().Purge(node, nil)
	must.NoError(t, err)
	c.AwaitAllocs(1, "web", "lost")
	test.Eq(t, 403, status(token, 0), test.Sprint("once it is lost"))
	c.MustRun("job", "stop", "-purge", "-detach", "web")
	c.MustRun("var", "put", "-force", "nomad/jobs", "k=new")
	test.Eq(t, 403, status(token, 0), test.Sprint("once its node and its job are purged"))
	test.Eq(t, 403, <-blocked, test.Sprint("for a read that was under way"))
}
