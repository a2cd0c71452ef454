package nodes

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

// reportWhileBusy sends one report from each node while the first is being written.
// It returns the nodes of each entry, and each node's error.
func reportWhileBusy(nodes []string, refuse func(entry []string) error) (entries [][]string, errs []error) {
	var queue reportQueue
	written := make(chan struct{})
	submit := func(cmd model.Command) func() (model.Outcome, error) {
		report := cmd.(*model.ReportAllocs)
		entry := []string{report.NodeID}
		for _, other := range report.Others {
			entry = append(entry, other.NodeID)
		}
		entries = append(entries, entry)
		return func() (model.Outcome, error) {
			<-written
			return model.Outcome{}, refuse(entry)
		}
	}
	errs = make([]error, len(nodes))
	for i, node := range nodes {
		go func() {
			errs[i] = queue.commit([]*model.ReportAllocs{{NodeID: node, Allocs: map[string]model.Observation{node: {}}}}, submit)
		}()
		synctest.Wait()
	}
	close(written)
	synctest.Wait()
	return entries, errs
}

func TestReportsThatArriveDuringAWriteShareEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var nodes []string
		for i := range reportItems + 3 {
			nodes = append(nodes, fmt.Sprint("n", i))
		}
		entries, errs := reportWhileBusy(nodes, func([]string) error { return nil })
		must.Eq(t, [][]string{nodes[:1], nodes[1 : reportItems+1], nodes[reportItems+1:]}, entries)
		must.Eq(t, make([]error, len(nodes)), errs)
	})
}

func TestARefusedReportFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, errs := reportWhileBusy([]string{"first", "good", "huge"}, func(entry []string) error {
			if slices.Contains(entry, "huge") {
				return model.Invalid.Errorf("too large")
			}
			return nil
		})
		must.Eq(t, []error{nil, nil}, errs[:2])
		must.Eq(t, model.Invalid, model.KindOf(errs[2]))
	})
}
