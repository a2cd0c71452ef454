package follow

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
)

func TestThrottleKeepsStagesAndTheLatestReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var printed []string
		p := &throttle{print: func(text string) { printed = append(printed, text) }}
		for _, text := range []string{"0", "1", "2"} {
			p.report("running", text)
		}
		time.Sleep(3 * progressInterval)
		for _, text := range []string{"2", "3", "4"} {
			p.report("running", text)
		}
		p.report("paused", "5")
		p.report("paused", "6")
		p.flush()
		must.Eq(t, []string{"0", "2", "3", "5", "6"}, printed)
	})
}
