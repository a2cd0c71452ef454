package identity

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestWritesThroughAnyServerOutliveTheirLeaderAndTheirToken(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ACLs: true})
	c.Await("three voters", func() bool {
		raft, err := c.API().Operator().RaftGetConfiguration(nil)
		return err == nil && len(raft.Servers) == 3 && !slices.ContainsFunc(raft.Servers, func(s *api.RaftServer) bool { return !s.Voter })
	})
	source := strings.Replace(harness.OneTask("work", "batch", "", harness.ShellTask("true")), "{", "{\nparameterized {}\n", 1)
	c.Token("anonymous", `namespace "default" { capabilities = ["list-jobs"] }`)
	for _, server := range c.Servers() {
		succeeds(t, runAs(server, "", "job", "status"))
		mustFail(t, runAs(server, "", "job", "run", c.JobFile(source)), "Permission denied")
		anonymous, err := api.NewClient(&api.Config{Address: server.URL()})
		must.NoError(t, err)
		_, err = anonymous.Jobs().ParseHCL(source, false)
		test.ErrorContains(t, err, "403")
	}

	brief, _, err := c.API().ACLTokens().Create(&api.ACLToken{Type: "management"}, nil)
	must.NoError(t, err)
	succeeds(t, runAs(c.Server(), brief.SecretID, "job", "run", c.JobFile(source)))
	succeeds(t, runAs(c.Server(), brief.SecretID, "var", "put", "kept", "k="+secret))
	c.MustRun("acl", "token", "delete", brief.AccessorID)

	leader, children := c.Leader(), make([]string, 20)
	var dispatches sync.WaitGroup
	for i := range children {
		via := c.Servers()[i%3].API()
		dispatches.Go(func() {
			reply, _, err := via.Jobs().DispatchOpts(&api.DispatchOptions{JobID: "work"}, &api.WriteOptions{IdempotencyToken: "once"})
			if test.NoError(t, err); err == nil {
				children[i] = reply.DispatchedJobID
			}
		})
	}
	dispatches.Wait()
	leader.Kill()
	must.Len(t, 1, slices.Compact(children))

	c.AddClient("")
	c.AwaitAllocs(1, children[0], api.AllocClientStatusComplete)
	leader.Start()
	awaitReadable(c, leader, "kept")
	stale := &api.QueryOptions{AllowStale: true}
	stored, _, err := leader.API().Jobs().Submission("work", 0, stale)
	must.NoError(t, err)
	test.Eq(t, source, stored.Source)
	jobs, _, err := c.API().Jobs().List(nil)
	must.NoError(t, err)
	test.Len(t, 2, jobs)
}
