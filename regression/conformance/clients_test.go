package conformance

import (
	"fmt"
	"os"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// clients replay the calls that other people's programs make, and look for the
// error texts that those match. The programs themselves do not run.
var clients = map[string]func(user){
	"ansible":    ansible,
	"autoscaler": autoscaler,
	"levant":     levant,
	"nomad-pack": nomadPack,
	"prometheus": prometheus,
	"terraform":  terraform,
	"traefik":    traefik,
	"wander":     wander,
}

func TestClientsOnDrover(t *testing.T) { runClients(t, drover(t)) }

// TestClientsOnUpstream shows that the replays expect nothing that upstream does not do.
func TestClientsOnUpstream(t *testing.T) { runClients(t, harness.Upstream(t)) }

func runClients(t *testing.T, binary string) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1, ACLs: true, Binary: binary})
	s.Leader()
	_, _, err := s.API().ACLTokens().BootstrapOpts(harness.ManagementToken, nil)
	must.NoError(t, err)
	s.AwaitReady()
	actions["start the CSI plugin"](s)
	// No job is for this pool, so the autoscaler's drain moves nothing.
	s.values["surplus"] = s.AddClient(`client { node_pool = "surplus" }`).Name
	must.NoError(t, s.await("/.well-known/jwks.json", "keys.#=1"))

	for name, replay := range clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, err := api.NewClient(&api.Config{Address: s.Server().URL(), SecretID: s.token, Namespace: name, Region: "global"})
			must.NoError(t, err)
			t.Cleanup(client.Close)
			_, err = client.Namespaces().Register(&api.Namespace{Name: name}, nil)
			must.NoError(t, err)
			replay(user{client, t, s, name})
		})
	}
}

// A user is one client's connection, in a namespace of its own.
type user struct {
	*api.Client
	t         *testing.T
	site      *site
	namespace string
}

// result is what a call of the api module returned.
type result[T any] struct {
	value T
	err   error
}

func call[T, Meta any](value T, _ Meta, err error) result[T] { return result[T]{value, err} }

func (r result[T]) ok(u user) T {
	u.t.Helper()
	must.NoError(u.t, r.err)
	return r.value
}

func (r result[T]) fails(u user, text string) {
	u.t.Helper()
	must.ErrorContains(u.t, r.err, text)
}

func (u user) ok(_ any, err error) {
	u.t.Helper()
	must.NoError(u.t, err)
}

func (u user) until(what string, holds func() bool) {
	u.t.Helper()
	must.NoError(u.t, retry(harness.Patience, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("waited %s for %s", harness.Patience, what)
	}))
}

func (u user) file(name string) string {
	text, err := os.ReadFile("testdata/files/" + name)
	must.NoError(u.t, err)
	return string(text)
}

func (u user) parse(name, variables string) *api.Job {
	u.t.Helper()
	job, err := u.Jobs().ParseHCLOpts(&api.JobsParseRequest{JobHCL: u.file(name), Variables: variables, Canonicalize: true})
	must.NoError(u.t, err)
	job.Namespace = &u.namespace
	return job
}

// watch repeats a blocking query, each time from the index of the last answer, until done accepts one.
func watch[T any](u user, query func(*api.QueryOptions) (T, *api.QueryMeta, error), done func(T) bool) T {
	u.t.Helper()
	options := &api.QueryOptions{WaitTime: harness.Patience}
	for {
		value, meta, err := query(options)
		must.NoError(u.t, err)
		if done(value) {
			return value
		}
		must.Greater(u.t, options.WaitIndex, meta.LastIndex, must.Sprintf("the query timed out at %s", encode(value)))
		options.WaitIndex = meta.LastIndex
	}
}

func (u user) evaluated(id string) *api.Evaluation {
	u.t.Helper()
	return watch(u, func(q *api.QueryOptions) (*api.Evaluation, *api.QueryMeta, error) { return u.Evaluations().Info(id, q) },
		func(e *api.Evaluation) bool { return e.Status == api.EvalStatusComplete })
}

func (u user) deployment(id string, done func(*api.Deployment) bool) {
	u.t.Helper()
	watch(u, func(q *api.QueryOptions) (*api.Deployment, *api.QueryMeta, error) { return u.Deployments().Info(id, q) }, done)
}

func successful(d *api.Deployment) bool { return d.Status == api.DeploymentStatusSuccessful }

// follow goes from a write's evaluation to the end of its deployment.
func (u user) follow(write *api.JobRegisterResponse) {
	u.t.Helper()
	u.deployment(u.evaluated(write.EvalID).DeploymentID, successful)
}

func (u user) runWeb() {
	u.t.Helper()
	u.follow(call(u.Jobs().Register(u.parse("web.hcl", ""), nil)).ok(u))
}
