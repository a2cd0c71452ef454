//go:build regression

package regression

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// reproduced ends a case that has observed its fault's symptom. A case that
// fails in any other way is a set-up failure.
func reproduced(t *testing.T, format string, args ...any) {
	t.Helper()
	symptom := fmt.Sprintf(format, args...)
	if !t.Failed() {
		t.Attr(SymptomAttr, symptom)
	}
	t.Fatal("reproduced:", symptom)
}

// shownBy limits the upstream releases on which a case must reproduce. With none
// it is for Drover alone. The runner reads the call from the source.
func shownBy(t *testing.T, releases ...string) {
	t.Attr("releases", strings.Join(releases, " "))
}

const (
	// window is how long a task outlives its stop. A binary that does not wait
	// returns well within it, also on a loaded machine.
	window = 10 * time.Second

	// never is a timeout that no case reaches. Clients need patientClient for it.
	never         = 4 * time.Minute
	patientClient = `client { max_kill_timeout = "5m" }`

	endlessDeployment = `min_healthy_time = "4m"`
	noDeployment      = `max_parallel = 0`
)

var (
	patientDev   = harness.Layout{Dev: true, ClientConfig: patientClient}
	patientSplit = harness.Layout{Servers: 1, Clients: 1, ClientConfig: patientClient}
)

// service is a job with one group and one probe, all of the probe's name.
type service struct {
	harness.Probe
	staticPort  int
	killTimeout time.Duration
	update      string // the body of the update block; by default a quick deployment
	group, task string // more HCL for these blocks
}

// stubborn ignores its kill signal and holds a static port until it is killed.
func stubborn(name string) service {
	return service{Probe: harness.Probe{Name: name, Stubborn: true}, staticPort: harness.Port(), killTimeout: window}
}

// held ignores its kill signal until the gate of its name is opened.
func held(name string) service {
	return service{Probe: harness.Probe{Name: name, Stubborn: true, Gate: name}, killTimeout: never}
}

func (s service) text(c *harness.Cluster) string {
	network := ""
	if s.staticPort != 0 {
		s.Port = "http"
		network = fmt.Sprintf("network {\nport \"http\" { static = %d }\n}", s.staticPort)
	}
	return fmt.Sprintf(`job %[1]q {
		group %[1]q {
			update { %[2]s }
			%[3]s
			%[4]s
			task %[1]q {
				kill_timeout = %[5]q
				%[6]s
				%[7]s
			}
		}
	}`, s.Name, cmp.Or(s.update, `min_healthy_time = "10ms"`), network, s.group,
		cmp.Or(s.killTimeout, window), s.task, c.Probe(s.Probe))
}

func (s service) file(c *harness.Cluster) string { return c.JobFile(s.text(c)) }

// deploy runs the job to the end of its deployment, and returns the start of its live task.
func (s service) deploy(c *harness.Cluster) harness.Event {
	c.MustRun("job", "run", s.file(c))
	var live harness.Journal
	c.Await("one live task of "+s.Name, func() bool {
		live = c.Journal().Find(s.Name, harness.Started).Alive()
		return len(live) == 1
	})
	return live[0]
}

// hook is a task that runs a probe at a point of its group's lifecycle.
func hook(c *harness.Cluster, point string, p harness.Probe) string {
	return fmt.Sprintf("task %q {\nlifecycle { hook = %q }\n%s}", p.Name, point, c.Probe(p))
}

func awaitDeath(c *harness.Cluster, task harness.Event) {
	c.Await("the end of "+task.Probe, func() bool { return !task.Alive() })
}

func shortID(id string) string { return id[:8] }
