package placement

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"

	"github.com/drover/drover/model"
)

func TestWildcards(t *testing.T) {
	node := &model.Node{NodeFacts: model.NodeFacts{Datacenter: "eu-west"}}
	for pattern, matches := range map[string]bool{
		"eu-west": true, "*": true, "eu*": true, "*west": true, "e*-*t": true, "eu-west*": true, "**": true,
		"eu": false, "": false, "*east": false, "us*": false, "eu-w*west": false, "e?-west": false, "*w*u*": false,
	} {
		job := &model.Job{Spec: &api.Job{Datacenters: []string{pattern}}}
		test.Eq(t, matches, inDatacenters(job, node), test.Sprint(pattern))
	}
}
