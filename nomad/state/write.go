package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/drover/drover/model"
)

// write is one command being applied. Its View reads what it has written,
// except for summaries and usage, which it gathers and stores at commit.
type write struct {
	*View
	index   uint64
	now     time.Time
	seed    string
	drawn   int
	outcome model.Outcome

	marked    map[string]bool
	evaluated map[model.JobKey]bool
	summaries map[model.JobKey]*model.JobSummary
	usages    map[string]*model.Usage
}

func newWrite(db *database, index uint64, stamp model.Stamp) *write {
	return &write{
		View:      &View{txn: db.Txn(true)},
		index:     index,
		now:       stamp.Time.UTC(),
		seed:      stamp.Seed,
		outcome:   model.Outcome{Index: index},
		marked:    map[string]bool{appliedMark: true},
		evaluated: map[model.JobKey]bool{},
		summaries: map[model.JobKey]*model.JobSummary{},
		usages:    map[string]*model.Usage{},
	}
}

func (w *write) apply(cmd model.Command) error {
	switch cmd := cmd.(type) {
	case *model.RegisterJob:
		return w.registerJob(cmd)
	case *model.StopJob:
		return w.stopJob(cmd)
	case *model.EvaluateJob:
		return w.evaluateJob(cmd)
	case *model.MarkJobStable:
		return w.markJobStable(cmd)
	case *model.TagJobVersion:
		return w.tagJobVersion(cmd)
	case *model.RecordScaling:
		return w.recordScaling(cmd)
	case *model.CommitPlans:
		return w.commitPlans(cmd)
	case *model.TransitionAllocs:
		return w.transitionAllocs(cmd)
	case *model.ReportAllocs:
		return w.reportAllocs(cmd)
	case *model.RegisterNode:
		return w.registerNode(cmd)
	case *model.ExpireNodes:
		return w.expireNodes(cmd)
	case *model.EvaluateNode:
		return w.withNode(cmd.NodeID, w.evaluateNode)
	case *model.PurgeNode:
		return w.withNode(cmd.NodeID, w.purgeNode)
	case *model.SetNodeEligibility:
		return w.setNodeEligibility(cmd)
	case *model.SetNodeDrain:
		return w.setNodeDrain(cmd)
	case *model.FinishDrain:
		return w.finishDrain(cmd)
	case *model.SetDeploymentStatus:
		return w.setDeploymentStatus(cmd)
	case *model.PromoteDeployment:
		return w.promoteDeployment(cmd)
	case *model.SetAllocHealth:
		return w.setAllocHealth(cmd)
	case *model.Collect:
		return w.collect(cmd)
	case *model.PutNamespace:
		return w.putNamespace(cmd)
	case *model.DeleteNamespace:
		return w.deleteNamespace(cmd)
	case *model.PutNodePool:
		return w.putNodePool(cmd)
	case *model.DeleteNodePool:
		return w.deleteNodePool(cmd)
	case *model.InitCluster:
		return w.initCluster(cmd)
	case *model.SetSchedulerConfig:
		return w.setSchedulerConfig(cmd)
	case *model.SetAutopilotConfig:
		return w.setAutopilotConfig(cmd)
	}
	if apply := appliers[reflect.TypeOf(cmd)]; apply != nil {
		return apply(w, cmd)
	}
	return fmt.Errorf("the state store cannot apply %T", cmd)
}

func (w *write) commit() {
	w.storeSummaries()
	for _, usage := range w.usages {
		if usage.Allocs > 0 {
			usages.put(w, usage)
		} else if stored := usages.get(w.View, key(usage.NodeID)); stored != nil {
			usages.delete(w, stored)
		}
	}
	for name := range w.marked {
		marks.put(w, &mark{Name: name, Index: w.index})
	}
	w.txn.Commit()
}

func (w *write) newID() string {
	w.drawn++
	return model.DeriveID(w.seed, strconv.Itoa(w.drawn))
}

// capacityGrew has the scheduler look at blocked evaluations again.
func (w *write) capacityGrew() { w.marked[capacityMark] = true }

// edit returns a shallow copy of a stored row, to change and store again.
func edit[T any](row *T) *T {
	clone := *row
	return &clone
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
