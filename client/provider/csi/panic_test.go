package csi

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/rpc"
)

func TestPanicInAReleaseKeepsTheClaimAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		troubles := 0
		leader := func(_ context.Context, call *rpc.Invocation) (json.RawMessage, error) {
			if call.Method != string(rpc.ReportVolumeTrouble) {
				panic("a bug")
			}
			troubles++
			return json.Marshal(struct{}{})
		}
		m := &Manager{config: Config{UnmountGrace: time.Minute}, node: &provide.Node{Servers: leader, Logger: hclog.NewNullLogger()}}
		must.NoError(t, (&consumer{manager: m, alloc: endsAt{}, id: allocID, names: []string{"data"}}).release(t.Context()))
		must.Eq(t, 1, troubles)
	})
}
