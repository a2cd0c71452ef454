package keeper

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
)

const recordSuffix = ".json"

// record is what a later keeper knows about a task. It may be a newer one, so
// fields are only ever added.
//
// A record file has a few lines of JSON, each with the fields that are
// new: before the fork, before the exec, and at the end. Appending needs no rename
// and, as the file stays within one block, no free space.
type record struct {
	ID     driver.TaskID `json:",omitzero"`
	BootID string        `json:",omitzero"`
	Logs   driver.Logs   `json:",omitzero"`
	Fence  fence.Fence   `json:",omitzero"`
	// Setting is the part of the spec that a command run in the task shares.
	// It lacks the environment, which may hold secrets.
	Setting *Spec `json:",omitzero"`

	Process   proc.ID   `json:",omitzero"`
	StartedAt time.Time `json:",omitzero"`

	// Retired is added by an agent that retires the task's keeper, and names that keeper.
	Retired proc.ID `json:",omitzero"`
	// Unreaped is added by an agent that kills a stuck keeper, if the process has ended. It is also what
	// upstream's executor has told, and ToldAt is then the time of that exit.
	Unreaped *driver.Exit `json:",omitzero"`
	ToldAt   time.Time    `json:",omitzero"`

	// Foreign is set for a task that upstream started. Holder keeps its pipes open, and Resumed says that the keeper reads them.
	Foreign *foreignRecord `json:",omitzero"`
	Holder  proc.ID        `json:",omitzero"`
	Resumed bool           `json:",omitzero"`

	FinishedAt time.Time   `json:",omitzero"`
	Exit       driver.Exit `json:",omitzero"`
}

// appendRecord does not sync: the page cache outlives a process, and no task
// outlives the machine.
func appendRecord(path string, fields record) error {
	line, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The line break goes first, to end a line that was cut short.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// loadRecords returns the records in dir by task name.
func loadRecords(dir string) (map[string]record, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	records := map[string]record{}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), recordSuffix)
		if !ok {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if errors.Is(err, os.ErrNotExist) {
			// An agent reads the records while the keeper removes some.
			continue
		} else if err != nil {
			return nil, err
		}
		records[name] = parseRecord(data)
	}
	return records, nil
}

func parseRecord(data []byte) (rec record) {
	for line := range bytes.Lines(data) {
		// A torn line changes nothing, and what it would have said is unknown.
		_ = json.Unmarshal(line, &rec)
	}
	return rec
}

// taskName names a task's files and cgroups. The digest makes it unique, and
// the rest lets an operator recognise it.
func taskName(id driver.TaskID) string {
	attempt := strconv.Itoa(id.Attempt)
	return fmt.Sprintf("%.8s-%.32s-%s-%s", fileSafe(id.AllocID), fileSafe(id.Task), attempt, digest(id.AllocID, id.Task, attempt))
}

func fileSafe(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, text)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}
