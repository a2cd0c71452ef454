package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

type fixedClaims struct{ claims *model.WorkloadClaims }

func (f fixedClaims) VerifyIdentity(string) (*model.WorkloadClaims, error) { return f.claims, nil }

func TestAPurgedJobsPoststopTaskGetsNothingOfItsSuccessor(t *testing.T) {
	w := statetest.New(t)
	spec := statetest.Spec("web", api.JobTypeService, 1)
	last := *spec.TaskGroups[0].Tasks[0]
	last.Name, last.Lifecycle = "last", &api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop}
	spec.TaskGroups[0].Tasks = append(spec.TaskGroups[0].Tasks, &last)
	job := w.Register(spec)
	w.AddNode("n")
	alloc := w.Place(job, "n")
	w.Report(alloc, api.AllocClientStatusRunning)
	w.Do(&model.AddRootKey{Key: model.RootKey{ID: "key"}})

	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must.NoError(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: "key"}}, nil)
	must.NoError(t, err)
	token, err := jwt.Signed(signer).Claims(jwt.Claims{}).Serialize()
	must.NoError(t, err)
	s := &Service{identities: fixedClaims{&model.WorkloadClaims{Namespace: job.Namespace, JobID: job.ID, AllocID: alloc, Task: "last"}}}
	owns := func(path string) bool {
		grant, err := s.workloadGrant(w.View(), token)
		must.NoError(t, err)
		return grant.OwnsVariable(job.Namespace, path)
	}

	w.Do(&model.StopJob{Job: job.JobKey, Purge: true})
	must.True(t, owns("nomad/jobs/web"))
	w.Register(statetest.Spec("web", api.JobTypeService, 1))
	must.False(t, owns("nomad/jobs/web"))
	must.False(t, owns("nomad/jobs/"))
	must.True(t, owns("nomad/jobs"))
}
