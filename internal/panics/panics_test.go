package panics

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"
)

func TestGuardReportsOnlyAPanicAndKeepsItsCauseToTheLog(t *testing.T) {
	var log strings.Builder
	var failures []string
	logger, failed := hclog.New(&hclog.LoggerOptions{Output: &log}), func(err error) { failures = append(failures, err.Error()) }
	Guard(logger, "calm work", func() {}, failed)()
	Guard(logger, "its templates", func() { panic("a secret") }, failed)()
	must.Eq(t, []string{"internal error in its templates; see the client's log"}, failures)
	must.StrContains(t, log.String(), "a secret")
	must.StrContains(t, log.String(), "panics_test.go")
}
