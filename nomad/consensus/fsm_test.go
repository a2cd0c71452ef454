package consensus

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func TestEntryThatPanicsFailsAlone(t *testing.T) {
	var log strings.Builder
	f := &fsm{store: state.New(), logger: hclog.New(&hclog.LoggerOptions{Output: &log})}
	apply := func(index uint64, cmd model.Command) error {
		entry, err := model.EncodeCommand(model.Stamp{}, cmd)
		must.NoError(t, err)
		return f.Apply(&raft.Log{Index: index, Data: entry}).(applied).err
	}
	must.NoError(t, apply(1, &model.InitCluster{}))
	must.ErrorContains(t, apply(2, &model.RegisterJob{Spec: &api.Job{}}), "internal error")
	must.StrContains(t, log.String(), "registerJob")
	must.Eq(t, 1, f.store.View().AppliedIndex())
	must.NoError(t, apply(3, &model.SetSchedulerConfig{}))
	must.Eq(t, 3, f.store.View().AppliedIndex())
}

func TestEntryThatCouldNotBeReadBackIsNotWritten(t *testing.T) {
	encode := func(event api.ScalingEvent) error {
		_, err := model.EncodeCommand(model.Stamp{}, &model.RecordScaling{Event: event})
		return err
	}
	// JSON takes six bytes for each of these.
	must.NoError(t, encode(api.ScalingEvent{Message: strings.Repeat("<", 5<<20)}))
	must.ErrorContains(t, encode(api.ScalingEvent{Message: strings.Repeat("<", 6<<20)}), "the limit is 32 MiB")

	var meta map[string]any
	for range 200 {
		meta = map[string]any{"a": meta}
	}
	must.ErrorContains(t, encode(api.ScalingEvent{Meta: meta}), "levels deep")
}

func TestServerStopsAtAClusterVersionThatItDoesNotKnow(t *testing.T) {
	f := &fsm{store: state.New(), logger: hclog.NewNullLogger(), fatal: make(chan error, 1)}
	entry, err := model.EncodeCommand(model.Stamp{}, &model.SetClusterVersion{Version: model.LatestVersion + 1})
	must.NoError(t, err)
	f.Apply(&raft.Log{Index: 1, Data: entry})
	must.ErrorContains(t, <-f.fatal, "upgrade this server")
	must.Eq(t, model.FirstVersion, f.store.View().ClusterVersion())
}
