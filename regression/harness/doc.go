// Package harness drives any nomad binary as a black box, through its CLI and
// HTTP API, and reports ground truth: the process table, listening ports and a
// journal that the tasks write themselves.
//
// A test package hands over its TestMain, then starts one cluster per test:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestStop(t *testing.T) {
//		t.Parallel()
//		c := harness.Dev(t)
//		c.Submit(`job "web" {
//			group "web" {
//				task "web" {
//					` + c.Probe(harness.Probe{Name: "web"}) + `
//				}
//			}
//		}`)
//		web := c.AwaitEvent("web", harness.Started)
//		c.MustRun("job", "stop", "web")
//		must.False(t, web.Alive())
//	}
//
// Main runs the tests in new network, PID and mount namespaces. The network
// holds only loopback, with IPv6 off. Root also gets a private cgroup tree; an
// ordinary user gets a user namespace and stays an ordinary user in it. Where
// namespaces cannot be had, starting a cluster skips the test (or fails it,
// when CI=true).
//
// A cluster ends with its test: its processes are killed and its mounts and
// files removed. If the test failed, the commands that it ran, the journal and
// the end of each agent's log are printed first.
package harness
