package nodes

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

var testHeartbeats = HeartbeatConfig{MinTTL: 10 * time.Second, Grace: 10 * time.Second, MaxPerSecond: 50, FailoverTTL: 5 * time.Minute}

// firstOverdue checks once a second, and says how long it took for a lease to run out.
func firstOverdue(l *leases, from time.Time) (time.Duration, []string) {
	for elapsed := time.Second; ; elapsed += time.Second {
		if ids := l.overdue(from.Add(elapsed)); len(ids) > 0 {
			return elapsed, ids
		}
	}
}

func TestLeaseRunsOutAfterTTLAndGrace(t *testing.T) {
	l := newLeases(testHeartbeats, nil)
	start := l.checked
	must.Eq(t, 10*time.Second, l.renew("n1", start))
	elapsed, ids := firstOverdue(l, start)
	must.Eq(t, 21*time.Second, elapsed)
	must.Eq(t, []string{"n1"}, ids)
}

func TestNewLeaderGivesReadyNodesTimeToFindIt(t *testing.T) {
	l := newLeases(testHeartbeats, []*model.Node{
		{NodeFacts: model.NodeFacts{ID: "ready"}, Status: api.NodeStatusReady},
		{NodeFacts: model.NodeFacts{ID: "down"}, Status: api.NodeStatusDown},
	})
	elapsed, ids := firstOverdue(l, l.checked)
	must.Eq(t, 5*time.Minute+time.Second, elapsed)
	must.Eq(t, []string{"ready"}, ids)
}

func TestStalledLeaderDoesNotBlameItsNodes(t *testing.T) {
	l := newLeases(testHeartbeats, nil)
	l.renew("n1", l.checked)
	resumed := l.checked.Add(time.Hour)
	must.SliceEmpty(t, l.overdue(resumed))
	elapsed, _ := firstOverdue(l, resumed)
	must.Eq(t, 21*time.Second, elapsed)
}

func TestTTLGrowsWithTheCluster(t *testing.T) {
	l := newLeases(testHeartbeats, nil)
	for i := range 1000 {
		l.renew(fmt.Sprint(i), l.checked)
	}
	must.Eq(t, 40*time.Second, l.renew("0", l.checked))
}
