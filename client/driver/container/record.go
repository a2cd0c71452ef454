package container

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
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
	// Launched is set before the engine is asked to start the container.
	Launched   bool
	StartedAt  time.Time
	StopSignal string
	// PID is the main process, if the agent can see the container's processes.
	PID            int
	LastSignal     int
	RanOutOfMemory bool
	// Forced is how the container ended, if that was brought about or found out without the engine.
	Forced *driver.Exit
	// Final is set once all output is in the log files.
	Final *driver.Status
}

// task is one start of a task, or the holder of an allocation's network.
type task struct {
	key, dir string
	// changing is held while the container is made, started or removed.
	changing gate

	mu        sync.Mutex
	rec       record
	collector *collector
	endWatch  func()
	destroyed bool
	// emptySince is when the engine first called the container running although it has no process.
	emptySince time.Time
}

func keyOf(id driver.TaskID) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(id.String())))
}

func (d *Driver) newTask(key string) *task {
	return &task{key: key, dir: filepath.Join(d.config.Dir, "tasks", key), changing: newGate()}
}

// find returns nil for a task of which there is no record.
func (d *Driver) find(id driver.TaskID) *task {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tasks[keyOf(id)]
}

func (d *Driver) findOrAdd(id driver.TaskID) (*task, error) {
	d.startSweeper()
	d.mu.Lock()
	defer d.mu.Unlock()
	key := keyOf(id)
	if t := d.tasks[key]; t != nil {
		return t, nil
	}
	t := d.newTask(key)
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return nil, err
	}
	if d.mark == "" {
		mark := rand.Text()
		if err := save(filepath.Join(d.config.Dir, "mark.json"), mark); err != nil {
			return nil, err
		}
		d.mark = mark
	}
	d.tasks[key] = t
	return t, nil
}

// anyRecord reports whether some task's record matches.
func (d *Driver) anyRecord(matches func(key string, rec record) bool) bool {
	d.mu.Lock()
	tasks := make([]*task, 0, len(d.tasks))
	for _, t := range d.tasks {
		tasks = append(tasks, t)
	}
	d.mu.Unlock()
	for _, t := range tasks {
		if matches(t.key, t.record()) {
			return true
		}
	}
	return false
}

func (d *Driver) ownMark() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.mark
}

func (d *Driver) forget(t *task) error {
	t.mu.Lock()
	if t.destroyed = true; t.endWatch != nil {
		t.endWatch()
	}
	t.mu.Unlock()
	t.stopCollecting()
	if err := unpinAll(t.pinDir()); err != nil {
		return err
	}
	if err := os.RemoveAll(t.dir); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tasks[t.key] == t {
		delete(d.tasks, t.key)
	}
	d.wake.Notify()
	return nil
}

func (d *Driver) restore() error {
	if err := load(filepath.Join(d.config.Dir, "mark.json"), &d.mark); err != nil || d.mark == "" {
		return err
	}
	if err := load(d.imagesFile(), &d.images.fetched); err != nil {
		d.config.Logger.Warn("images that were pulled earlier will stay", "error", err)
	}
	entries, err := os.ReadDir(filepath.Join(d.config.Dir, "tasks"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		t := d.newTask(entry.Name())
		if err := load(t.file(), &t.rec); err != nil {
			// Its container now counts as dangling, and gives way to the next one of its name.
			d.config.Logger.Warn("the record of a container is lost", "error", err)
			t.rec = record{}
		}
		d.tasks[t.key] = t
	}
	return nil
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

// note is update for what has happened anyway: a full disk must not hold up a stop.
func (d *Driver) note(t *task, edit func(*record)) {
	if err := t.update(edit); err != nil {
		d.config.Logger.Warn("cannot save the record of a container", "container", t.record().Name, "error", err)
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
