package events

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func newWorld(t *testing.T, keep int) (*statetest.World, *Broker) {
	w, b := statetest.New(t), NewBroker(keep)
	w.SetFeed(b)
	return w, b
}

// waiting describes the events that a subscription has ready.
func waiting(s *Subscription, f Filter) (lines []string) {
	for len(s.Commits()) > 0 {
		for e := range Of(<-s.Commits()) {
			if !f.Matches(e) {
				continue
			}
			line := fmt.Sprint(e.Topic, " ", e.Type)
			if e.Topic != api.TopicEvaluation {
				line += " " + e.Key
			}
			if e.Deleted {
				line += " deleted"
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func addPools(w *statetest.World, names ...string) {
	for _, name := range names {
		w.Do(&model.PutNodePool{Pool: api.NodePool{Name: name}})
	}
}

var everything = NewFilter("*", nil)

func TestEventsOfAJobsLife(t *testing.T) {
	w, b := newWorld(t, 0)
	s := b.Subscribe(0)
	says := func(want ...string) {
		t.Helper()
		must.Eq(t, want, waiting(s, everything))
	}
	w.AddNode("n")
	says("Node NodeRegistration n")
	job := w.Register(statetest.Spec("web", "service", 1))
	says("Job JobRegistered web", "Evaluation JobRegistered")
	id := w.Place(job, "n")
	says("Job PlanResult web", "Allocation PlanResult "+id)
	w.CloseEvals()
	says("Evaluation EvaluationUpdated")
	w.Report(id, "running")
	says("Allocation AllocationUpdated " + id)
	w.Do(&model.StopJob{Job: job.JobKey, Purge: true})
	says("Job JobDeregistered web deleted", "Evaluation JobDeregistered", "Allocation PlanResult "+id)
	w.Report(id, "complete")
	waiting(s, everything)

	w.Do(&model.Collect{Allocs: []string{id}})
	must.Nil(t, w.View().Alloc(id))
	_, err := w.Try(&model.DeleteNodePool{Name: "absent"})
	must.Error(t, err)
	says()
	w.Do(&model.PurgeNode{NodeID: "n"})
	says("Node NodeDeregistration n deleted")
}

func TestFilter(t *testing.T) {
	alloc := Event{Topic: api.TopicAllocation, Key: "a1", Namespace: "prod", FilterKeys: []string{"web:1", ""}}
	for topic, want := range map[string]bool{
		"*": true, "*:*": true, "Allocation": true, "Allocation:a1": true, "Allocation:web:1": true, "*:web:1": true,
		"": false, "Job": false, "allocation": false, "Allocation:a": false, "Allocation:a*": false, "*:db": false,
	} {
		must.Eq(t, want, NewFilter("prod", []string{"Node", topic}).Matches(alloc), must.Sprint(topic))
	}
	must.True(t, everything.Matches(alloc))
	must.False(t, NewFilter("default", nil).Matches(alloc))
	must.True(t, NewFilter("default", nil).Matches(Event{Topic: api.TopicNode}))
}

func TestReplay(t *testing.T) {
	w, b := newWorld(t, 2)
	addPools(w, "at2", "at3", "at4")
	for index, want := range map[uint64]struct {
		events int
		missed uint64
	}{0: {2, 0}, 2: {2, 2}, 3: {2, 0}, 4: {1, 0}, 99: {0, 0}} {
		s := b.Subscribe(index)
		must.Len(t, want.events, waiting(s, everything), must.Sprint(index))
		must.Eq(t, want.missed, s.MissedThrough, must.Sprint(index))
		s.Close()
	}
	must.MapEmpty(t, b.subscribers)
}

func TestSlowSubscriberIsEndedAndHoldsNobodyUp(t *testing.T) {
	w, b := newWorld(t, 1)
	slow, quick := b.Subscribe(0), b.Subscribe(0)
	for range MaxLag + 2 {
		addPools(w, "p")
		must.Eq(t, w.View().AppliedIndex(), (<-quick.Commits()).Index)
	}
	next := uint64(2)
	for commit := range slow.Commits() {
		must.Eq(t, next, commit.Index)
		next++
	}
	must.Eq(t, 2+MaxLag, next)
	must.ErrorIs(t, slow.Err(), ErrFellBehind)
}

func TestRestoreEndsSubscriptionsAndReplay(t *testing.T) {
	w, b := newWorld(t, 10)
	addPools(w, "kept")
	var snapshot bytes.Buffer
	must.NoError(t, w.View().Save(&snapshot))
	addPools(w, "undone")
	s := b.Subscribe(99)
	must.NoError(t, w.Restore(&snapshot))
	_, open := <-s.Commits()
	must.False(t, open)
	must.ErrorIs(t, s.Err(), ErrRestored)

	addPools(w, "later")
	must.Eq(t, []string{"NodePool NodePoolUpserted later"}, waiting(b.Subscribe(0), everything))
}
