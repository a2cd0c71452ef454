package everyday

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func parentJob(name, block, task string) string {
	return strings.Replace(harness.OneTask(name, api.JobTypeBatch, "", task), "group ", block+"\ngroup ", 1)
}

func childrenOf(t *testing.T, c *harness.Cluster, parent string) []*api.JobListStub {
	t.Helper()
	children, _, err := c.API().Jobs().PrefixList(parent + "/")
	must.NoError(t, err)
	return children
}

func TestDispatch(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	output := filepath.Join(c.Dir, "output")
	c.Submit(parentJob("greet", "parameterized {\npayload = \"required\"\nmeta_required = [\"to\"]\n}",
		`dispatch_payload { file = "in" }`+"\n"+harness.ShellTask(`echo "$(cat $NOMAD_TASK_DIR/in) $NOMAD_META_to" >>`+output)))
	payload := c.File("payload", "hello")
	mustExit(t, c.Run("job", "dispatch", "-meta", "to=x", "greet"), 1, "Payload is not provided")
	mustExit(t, c.Run("job", "dispatch", "greet", payload), 1, "required meta keys: [to]")
	mustExit(t, c.Run("job", "dispatch", "-meta", "to=x", "-meta", "cc=y", "greet", payload), 1, "unpermitted metadata keys: [cc]")
	mustExit(t, c.Run("job", "dispatch", "-meta", "to=x", "greet", c.File("big", strings.Repeat("x", 16385))), 1, "Payload exceeds maximum size")

	once := []string{"job", "dispatch", "-meta", "to=a=b", "-idempotency-token", "order-1", "-id-prefix-template", "shop", "greet", payload}
	id := regexp.MustCompile(`greet/dispatch-shop-\d+-\w{8}`).FindString(c.MustRun(once...).Stdout)
	c.AwaitAllocs(1, id, api.AllocClientStatusComplete)
	mustExit(t, c.Run(once...), 0, id)
	must.Len(t, 1, childrenOf(t, c, "greet"))

	// The child's ID starts like its parent's, and does not make the prefix ambiguous.
	piped := c.Server().Invoke(harness.Invocation{Args: []string{"job", "dispatch", "-detach", "-meta", "to=you", "gre", "-"}, Stdin: "bye"})
	mustExit(t, piped.Wait(), 0, "Dispatched Job ID = greet/dispatch-")
	c.Await("both greetings", func() bool {
		text, _ := os.ReadFile(output)
		return string(text) == "hello a=b\nbye you\n"
	})
	c.Await("both children to be counted as dead", func() bool {
		summary, _, err := c.API().Jobs().Summary("greet", nil)
		return err == nil && *summary.Children == api.JobChildrenSummary{Dead: 2}
	})

	if onDrover(c) {
		c.Submit(parentJob("exit", `parameterized { meta_required = ["code"] }`, harness.ShellTask("exit $NOMAD_META_code")))
		waiting := []string{"job", "dispatch", "-wait", "-idempotency-token", "t", "-meta", "code=0", "exit"}
		mustExit(t, c.Run(waiting...), 0, "completed")
		mustExit(t, c.Run(waiting...), 0, "completed")
		mustExit(t, c.Run("job", "dispatch", "-wait", "-meta", "code=3", "exit"), 1, "Exit Code: 3")
	}
}

func TestPeriodicJobRunsInItsTimeZone(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	// This zone is never at UTC's hour, so only there does the hour below come soon.
	zone, err := time.LoadLocation("Asia/Kathmandu")
	must.NoError(t, err)
	hour := time.Now().In(zone).Hour()
	periodic := "periodic {\ncrons = [\"* * %d,%d * * * *\"]\ntime_zone = %q\n}"
	elsewhere := c.JobFile(parentJob("utc", fmt.Sprintf(periodic, hour, (hour+1)%24, "UTC"), c.Probe(harness.Probe{Name: "utc", RunFor: 1})))
	mustExit(t, c.Run("job", "run", elsewhere), 0, "Approximate next launch time")
	here := c.JobFile(parentJob("tick", fmt.Sprintf(periodic, hour, (hour+1)%24, zone), c.Probe(harness.Probe{Name: "tick", RunFor: 1})))
	mustExit(t, c.Run("job", "plan", here), 1, "next periodic launch would be at", "+05:45")
	c.MustRun("job", "run", here)

	c.AwaitEvents(2, "tick", harness.Started)
	must.RegexMatch(t, regexp.MustCompile(`^tick/periodic-\d+$`), childrenOf(t, c, "tick")[0].ID)
	must.SliceEmpty(t, childrenOf(t, c, "utc"))
}

func TestProhibitOverlapAndForce(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(parentJob("tick", "periodic {\ncrons = [\"* * * * * * *\"]\nprohibit_overlap = true\n}",
		c.Probe(harness.Probe{Name: "tick", Gate: "done"})))
	first := c.AwaitEvent("tick", harness.Started)
	must.False(t, c.Within(2500*time.Millisecond, func() bool { return len(childrenOf(t, c, "tick")) > 1 }))

	c.MustRun("job", "periodic", "force", "tick")
	must.True(t, c.AwaitEvents(2, "tick", harness.Started)[1].Overlaps(first))

	c.Open("done")
	must.SliceEmpty(t, c.AwaitEvents(3, "tick", harness.Started)[2].Others)
	mustExit(t, c.Run("job", "periodic", "force", childrenOf(t, c, "tick")[0].ID), 1, "No periodic job(s)")
}
