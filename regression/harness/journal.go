package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// Kind is what happened to a probe.
type Kind string

// The kinds of event. A probe that is killed outright writes no Exited.
const (
	Started   Kind = "started"   // it handles signals, and listens if it has a Port
	PortBusy  Kind = "port-busy" // in place of Started: it could not listen, and exits 1
	Signalled Kind = "signalled" // Event.Signal says which
	Exited    Kind = "exited"    // it is about to exit by itself
)

// Event is one line of the journal, written by a probe.
type Event struct {
	Time   time.Time
	Probe  string
	Kind   Kind
	PID    int
	Alloc  string // the allocation's ID
	Node   string // the name of the agent that started it
	Port   int
	Signal int

	// Others holds the PIDs of the cluster's other probes that were alive at the time.
	Others []int
}

// Alive reports whether the process that wrote the event still runs.
func (e Event) Alive() bool {
	p, live := FindProcess(e.PID)
	return live && slices.Contains(p.Args, probeCommand)
}

// Overlaps reports whether the writer of other was alive when e was written.
func (e Event) Overlaps(other Event) bool { return slices.Contains(e.Others, other.PID) }

func (e Event) String() string {
	return fmt.Sprintf("%s %s %s pid=%d alloc=%.8s node=%s port=%d signal=%d others=%v",
		e.Time.Format(clock), e.Probe, e.Kind, e.PID, e.Alloc, e.Node, e.Port, e.Signal, e.Others)
}

// Journal holds events in the order in which they happened.
type Journal []Event

// Find returns the named probe's events of the given kinds.
func (j Journal) Find(probe string, kinds ...Kind) Journal {
	return slices.DeleteFunc(slices.Clone(j), func(e Event) bool {
		return e.Probe != probe || !slices.Contains(kinds, e.Kind)
	})
}

// Alive returns the Started events of the probes that still run.
func (j Journal) Alive() Journal {
	return slices.DeleteFunc(slices.Clone(j), func(e Event) bool { return e.Kind != Started || !e.Alive() })
}

// PIDs returns the process of each event.
func (j Journal) PIDs() []int {
	var pids []int
	for _, e := range j {
		pids = append(pids, e.PID)
	}
	return pids
}

func readJournal(path string) (Journal, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var journal Journal
	complete := content[:bytes.LastIndexByte(content, '\n')+1] // a probe may be in mid-write
	for line := range bytes.Lines(complete) {
		var e Event
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		journal = append(journal, e)
	}
	return journal, nil
}

func appendEvent(path string, e Event) error {
	journal, err := readJournal(path)
	if err != nil {
		return err
	}
	e.Time = time.Now()
	e.Others = slices.DeleteFunc(journal.Alive().PIDs(), func(pid int) bool { return pid == e.PID })
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewEncoder(file).Encode(e)
}

// Journal returns what the cluster's probes have written so far.
func (c *Cluster) Journal() Journal {
	c.t.Helper()
	journal, err := readJournal(c.journalPath())
	c.check(err)
	return journal
}

// AwaitEvent waits for the named probe's first event of one of the kinds.
func (c *Cluster) AwaitEvent(probe string, kinds ...Kind) Event {
	c.t.Helper()
	return c.AwaitEvents(1, probe, kinds...)[0]
}

// AwaitEvents waits until probes of this name have written at least n events
// of the kinds, and returns all of those.
func (c *Cluster) AwaitEvents(n int, probe string, kinds ...Kind) Journal {
	c.t.Helper()
	var found Journal
	c.Await(fmt.Sprintf("%d %v of probe %q", n, kinds, probe), func() bool {
		found = c.Journal().Find(probe, kinds...)
		return len(found) >= n
	})
	return found
}
