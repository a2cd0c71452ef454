package httpapi

import (
	"testing"
	"time"

	"github.com/shoenig/test"
)

type silentCluster struct {
	Cluster
	leader  string
	silence time.Duration
}

func (c silentCluster) LeaderAddress() string           { return c.leader }
func (c silentCluster) SinceLastContact() time.Duration { return c.silence }

func TestACutOffServerTrustsTokensForItsTasksOnlyAsLongAsAClientWould(t *testing.T) {
	check := func(target Target, cluster silentCluster) error {
		return (&handler{Config: Config{TokenTTL: time.Minute, Server: &Server{Cluster: cluster}}}).checkCutOff(target)
	}
	test.NoError(t, check(AllocNode, silentCluster{leader: "a:1"}))
	test.NoError(t, check(AllocNode, silentCluster{silence: time.Second}))
	test.NoError(t, check(ThisAgent, silentCluster{silence: time.Hour}))
	test.ErrorContains(t, check(AllocNode, silentCluster{silence: time.Hour}), "acl.token_ttl")
	test.ErrorContains(t, check(NamedNode, silentCluster{}), "acl.token_ttl")
}

func TestOnlyWritesDoWithAnEarlierConfirmation(t *testing.T) {
	test.Positive(t, confirmationAge(&Route{Method: MethodPut, Target: Leader}))
	test.Positive(t, confirmationAge(&Route{Method: MethodDelete, Target: Leader}))
	test.Zero(t, confirmationAge(&Route{Method: MethodGet, Target: Leader}))
	// A search is a read with a body.
	test.Zero(t, confirmationAge(&Route{Method: MethodPut, Target: LeaderOrStale}))
}
