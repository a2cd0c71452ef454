package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/process"
	"github.com/drover/drover/internal/atomicfile"
)

// The labels by which a driver knows its containers.
const (
	markLabel = "drover.owner"
	keyLabel  = "drover.record"
)

// record is what outlives the agent about one container.
type record struct {
	// Task is empty for the holder of a network.
	Task, Socket, Name string
	Image, ImageID     string
	Container          string
	Logs               driver.Logs
	// LogFile is the engine's own file of the output, if that is read in place of its API.
	LogFile        string
	TTY            bool
	PublishesPorts bool
	Address        driver.Address
	AdvertisesIPv6 bool
	Cores          *coreRecord `json:",omitempty"`
	// Launched is set before the engine is asked to start the container.
	Launched bool
	// Adopted says that upstream made the container.
	Adopted bool `json:",omitempty"`
	// Adopting is set while upstream's helpers may be copying the output.
	Adopting bool `json:",omitempty"`
	// Relayed is the PID of a monitor that writes the output to a FIFO of upstream's, and not to a log of the engine's.
	Relayed    int `json:",omitempty"`
	StartedAt  time.Time
	StopSignal string
	// PID is the main process, if the agent can see the container's processes.
	PID            int
	Pipes          process.Pipes `json:",omitzero"`
	LastSignal     int
	RanOutOfMemory bool
	// Forced is how the container ended, if the driver killed it or found it dead without the engine.
	Forced *driver.Exit
	// Final is set once all output is in the log files.
	Final *driver.Status
}

// task is one start of a task, or the holder of an allocation's network.
type task struct {
	key, dir string
	logger   hclog.Logger
	// changing is held while the container is made, started or removed.
	changing ctxMutex

	mu        sync.Mutex
	rec       record
	collector *collector
	endWatch  func()
	main      *process.Main
	destroyed bool
	// emptySince is when the engine first called the container running although it has no process.
	emptySince time.Time
	// killedAt is when this agent first tried to kill the container.
	killedAt time.Time
}

func (t *task) file() string   { return filepath.Join(t.dir, "record.json") }
func (t *task) pinDir() string { return filepath.Join(t.dir, "pins") }

func (t *task) record() record {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.rec
}

// update changes the record. The change holds in memory even if it cannot be saved.
func (t *task) update(edit func(*record)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if edit(&t.rec); t.destroyed {
		return nil
	}
	return save(t.file(), t.rec)
}

// note is like update, but only logs a failure to save: a full disk must not hold up a stop.
func (t *task) note(edit func(*record)) {
	if err := t.update(edit); err != nil {
		t.logger.Warn("cannot save the record of a container", "container", t.record().Name, "error", err)
	}
}

func save(path string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	// Only the file is synced. Its directory too would add a flush to each step of a start.
	return atomicfile.Write(path, atomicfile.Options{}, func(file *os.File) error {
		_, err := file.Write(encoded)
		return errors.Join(err, file.Sync())
	})
}

// load leaves value alone if there is no file.
func load(path string, value any) error {
	encoded, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(encoded, value)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
