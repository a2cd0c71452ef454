// Package shared holds what the test plugin and the tests that run it both know:
// its settings, its faults and its journal. All live in one storage directory.
package shared

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Settings is the argument of "csiplugin serve".
type Settings struct {
	// Storage is the directory that all copies of the plugin share.
	Storage string
	// Type is node, controller or monolith.
	Type string
	// Node is the ID by which the storage knows this machine.
	Node string
	// Zone is the machine's topology, under the key "zone". Without it there is no topology.
	Zone string
	// Version is what the plugin calls its version.
	Version    string
	MaxVolumes int64
	// NoController is for a node plugin that runs without one, so nothing is attached.
	NoController bool
	NoStage      bool
	// Durable makes bind mounts, which outlive the plugin. By default they are FUSE, and die with it.
	Durable bool
	// OnHost is for a plugin that gets no mounts. It then finds the directory that
	// /local/csi stands for, by its ID, beside its socket.
	OnHost bool
	ID     string
}

// Fault is how one method misbehaves, for as long as its file exists.
type Fault struct {
	// Delay passes before the work.
	Delay time.Duration
	// Hang holds the call before the work, and HangAfter holds its answer.
	Hang, HangAfter bool
	// Code is a gRPC code's name, such as "Unavailable", to answer with in place of the work.
	Code string
}

// FaultPath is the file that holds a method's Fault as JSON.
func FaultPath(storage, method string) string { return filepath.Join(storage, "fault-"+method) }

// VolumePath is the directory that holds a volume's files.
func VolumePath(storage, id string) string { return filepath.Join(storage, "volumes", id) }

// VolumeID is the ID that the plugin gives a volume of this name.
func VolumeID(name string) string { return "vol-" + name }

// ConsumerFile is where, in a volume, a consumer writes lines of "WORD ALLOC".
const ConsumerFile = "log"

// The words that a consumer writes, and the events of a plugin that are not calls.
const (
	Started   = "started"
	Signalled = "signalled"
	LastWrite = "last-write"
)

// Call is one line of the journal. A call has two: one as it arrives, with no
// Code, and one as it is answered. Calls that only ask about the plugin have none.
type Call struct {
	Time time.Time
	// Method is a method of the specification, Started or Signalled.
	Method string
	// Code is "OK" or another gRPC code's name.
	Code string `json:",omitempty"`
	// Type, Host, PID and Version tell which plugin wrote this.
	Type, Host string
	PID        int
	Version    string

	Volume string `json:",omitempty"`
	// Node is the node that the call is about.
	Node string `json:",omitempty"`
	// Request is the whole request as JSON, secrets included.
	Request string `json:",omitempty"`
	// Consumers lists the allocations whose consumers were alive, if the plugin could see them.
	Consumers []string `json:",omitempty"`
}

func (c Call) String() string {
	return fmt.Sprintf("%s %s@%s[%d] %s %s %s %s consumers=%.8s", c.Time.Format("15:04:05.000"), c.Type, c.Host, c.PID, c.Method, c.Volume, c.Node, c.Code, c.Consumers)
}

// Journal holds calls in the order in which they happened.
type Journal []Call

// Where returns the lines that match.
func (j Journal) Where(match func(Call) bool) Journal {
	return slices.DeleteFunc(slices.Clone(j), func(c Call) bool { return !match(c) })
}

// Begun returns the arrivals of a method's calls, or the events of that name.
func (j Journal) Begun(method string) Journal {
	return j.Where(func(c Call) bool { return c.Method == method && c.Code == "" })
}

// Done returns the successful answers to a method's calls.
func (j Journal) Done(method string) Journal {
	return j.Where(func(c Call) bool { return c.Method == method && c.Code == "OK" })
}

// Steps lists the methods that succeeded about a node, with repetitions folded.
func (j Journal) Steps(node string) []string {
	var steps []string
	for _, c := range j {
		if c.Code == "OK" && c.Node == node {
			steps = append(steps, c.Method)
		}
	}
	return slices.Compact(steps)
}

// Append adds a line with one write, so that lines of several plugins do not mix.
func Append(storage string, call Call) error {
	line, err := json.Marshal(call)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(storage, "journal"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// Read returns the complete lines of the journal.
func Read(storage string) (Journal, error) {
	text, err := os.ReadFile(filepath.Join(storage, "journal"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var journal Journal
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var call Call
		if err := json.Unmarshal(line, &call); err != nil {
			return nil, err
		}
		journal = append(journal, call)
	}
	return journal, nil
}
