package agents

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestLogBacklogDropsAndCountsWhatIsNotRead(t *testing.T) {
	backlog := &logBacklog{ready: make(chan struct{}, 1)}
	line := strings.Repeat("x", 1023) + "\n"
	for range monitorBacklog/len(line) + 5 {
		n, err := backlog.Write([]byte(line))
		must.NoError(t, err)
		must.Eq(t, len(line), n)
	}
	taken := string(backlog.take(false))
	must.Eq(t, monitorBacklog/len(line), strings.Count(taken, line))
	must.StrHasSuffix(t, "monitor: dropped 5 lines that were not read in time\n", taken)

	_, _ = backlog.Write([]byte(line))
	must.Eq(t, line, string(backlog.take(false)))
}
