package harness

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Traces lists the processes, mounts, cgroups, network namespaces, CNI leases and
// firewall rules that mention any of the marks, such as the ID of an allocation.
func Traces(marks ...string) (found []string) {
	note := func(kind, text string) {
		if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(text, mark) }) {
			found = append(found, fmt.Sprintf("%s: %.300s", kind, strings.TrimSpace(text)))
		}
	}
	for _, p := range Processes() {
		note("process", fmt.Sprint(p.PID, p.Args, string(procFile(p.PID, "cgroup")), string(procFile(p.PID, "environ"))))
	}
	for line := range strings.Lines(string(procFile(os.Getpid(), "mountinfo"))) {
		note("mount", line)
	}
	for kind, root := range map[string]string{"cgroup": "/sys/fs/cgroup", "network namespace": "/run/netns", "CNI state": "/var/lib/cni"} {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && kind == "CNI state" && entry.Type().IsRegular() {
				content, _ := os.ReadFile(path)
				path += " " + string(content)
			}
			if err == nil && (kind != "cgroup" || entry.IsDir()) {
				note(kind, path)
			}
			return nil
		})
	}
	rules, _ := exec.Command("iptables-save").Output() // who cannot read rules has made none
	for line := range strings.Lines(string(rules)) {
		note("firewall rule", line)
	}
	return found
}

// AwaitNoTraces fails the test unless all Traces of the marks go.
func AwaitNoTraces(t T, marks ...string) {
	t.Helper()
	awaitNone(t, func() []string { return Traces(marks...) })
}

// AwaitClean fails the test unless all the engine's containers go, with their
// Traces and those of the further marks.
func (e *Engine) AwaitClean(marks ...string) {
	e.t.Helper()
	marks = append(marks, e.Dir+"/run/netns/", "--to-destination "+e.subnet+".", "/"+e.bridge+"/containers/")
	marks = append(marks, e.pastContainers()...)
	awaitNone(e.t, func() (left []string) {
		for _, c := range e.Containers() {
			left = append(left, fmt.Sprint("container: ", c.Names, c.State))
		}
		if len(left) > 0 {
			return left
		}
		// Docker keeps a handle on the host's namespace, once a container has used that.
		return slices.DeleteFunc(Traces(marks...), func(trace string) bool { return strings.Contains(trace, "/run/netns/default ") })
	})
}

// pastContainers returns the ID of each container that the engine remembers.
func (e *Engine) pastContainers() (ids []string) {
	e.t.Helper()
	if e.Driver == "podman" { // its API is slow to end a list of events
		log, _ := os.ReadFile(e.Dir + "/tmp/events/events.log")
		for line := range strings.Lines(string(log)) {
			var event struct{ ID, Type string }
			if json.Unmarshal([]byte(line), &event) == nil && event.Type == "container" && !slices.Contains(ids, event.ID) {
				ids = append(ids, event.ID)
			}
		}
		return ids
	}
	past := e.Client.Events(e.Context(), client.EventsListOptions{Since: "1", Until: time.Now().Format(time.RFC3339Nano)})
	for {
		select {
		case event := <-past.Messages:
			if event.Type == events.ContainerEventType && !slices.Contains(ids, event.Actor.ID) {
				ids = append(ids, event.Actor.ID)
			}
		case <-past.Err:
			return ids
		}
	}
}

func awaitNone(t T, list func() []string) {
	t.Helper()
	var left []string
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if left = list(); len(left) == 0 {
			return
		}
	}
	t.Fatalf("left behind:\n%s", strings.Join(left, "\n"))
}
