package control

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestDispatchLimits(t *testing.T) {
	parent := &model.Job{Spec: &api.Job{ParameterizedJob: &api.ParameterizedJobConfig{MetaOptional: []string{"k"}}}}
	type request = api.JobDispatchRequest
	for want, c := range map[string]struct {
		limit int
		with  func(text string) (request, string)
	}{
		"16385 > 16384":   {MaxPayloadBytes, func(s string) (request, string) { return request{Payload: []byte(s)}, "" }},
		"limit of 1 MiB":  {maxDispatchMetaBytes - len("k"), func(s string) (request, string) { return request{Meta: map[string]string{"k": s}}, "" }},
		"the ID prefix":   {maxDispatchIDBytes, func(s string) (request, string) { return request{IdPrefixTemplate: s}, "" }},
		"token has 513 b": {maxDispatchIDBytes, func(s string) (request, string) { return request{}, s }},
	} {
		dispatch := func(n int) error {
			in, token := c.with(strings.Repeat("x", n))
			_, err := Dispatch(parent, &in, token, time.Time{}, model.DeriveID("seed"))
			return err
		}
		must.NoError(t, dispatch(c.limit))
		must.ErrorContains(t, dispatch(c.limit+1), want)
	}
}
