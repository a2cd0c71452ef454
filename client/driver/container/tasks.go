package container

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/internal/engine"
	"github.com/drover/drover/client/driver/container/internal/pin"
)

// taskTable holds every task of which the driver has a record.
type taskTable struct {
	dir    string
	logger hclog.Logger

	mu sync.Mutex
	// mark is the random value of markLabel on this driver's containers. It is empty before the first.
	mark  string
	byKey map[string]*task
	// claimed holds the adopted containers by ID, since no label can be added to a container.
	claimed map[string]driver.TaskID
}

func keyOf(id driver.TaskID) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(id.String())))
}

func (table *taskTable) newTask(key string) *task {
	return &task{key: key, dir: filepath.Join(table.dir, "tasks", key), changing: newCtxMutex(), logger: table.logger}
}

// find returns nil for a task of which there is no record.
func (table *taskTable) find(id driver.TaskID) *task {
	table.mu.Lock()
	defer table.mu.Unlock()
	return table.byKey[keyOf(id)]
}

func (table *taskTable) findOrAdd(id driver.TaskID) (*task, error) {
	table.mu.Lock()
	defer table.mu.Unlock()
	key := keyOf(id)
	if t := table.byKey[key]; t != nil {
		return t, nil
	}
	t := table.newTask(key)
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return nil, err
	}
	if table.mark == "" {
		mark := rand.Text()
		if err := save(filepath.Join(table.dir, "mark.json"), mark); err != nil {
			return nil, err
		}
		table.mark = mark
	}
	table.byKey[key] = t
	return t, nil
}

// anyRecord reports whether some task's record matches.
func (table *taskTable) anyRecord(matches func(key string, rec record) bool) bool {
	table.mu.Lock()
	tasks := make([]*task, 0, len(table.byKey))
	for _, t := range table.byKey {
		tasks = append(tasks, t)
	}
	table.mu.Unlock()
	for _, t := range tasks {
		if matches(t.key, t.record()) {
			return true
		}
	}
	return false
}

func (table *taskTable) ownMark() string {
	table.mu.Lock()
	defer table.mu.Unlock()
	return table.mark
}

func (table *taskTable) claimsFile() string { return filepath.Join(table.dir, "adopted.json") }

// claim makes a container count as this driver's, also once its record is gone.
func (table *taskTable) claim(containerID string, id driver.TaskID) error {
	table.mu.Lock()
	defer table.mu.Unlock()
	if table.claimed == nil {
		table.claimed = map[string]driver.TaskID{}
	}
	table.claimed[containerID] = id
	return save(table.claimsFile(), table.claimed)
}

// labelsOf gives an adopted container the labels that it would have had from this driver.
func (table *taskTable) labelsOf(containerID string, labels map[string]string) map[string]string {
	table.mu.Lock()
	defer table.mu.Unlock()
	if id, adopted := table.claimed[containerID]; adopted {
		return map[string]string{markLabel: table.mark, keyLabel: keyOf(id), labelPrefix + "alloc_id": id.AllocID}
	}
	return labels
}

// listMarked lists the containers that carry the mark of some node, or would if they were not adopted.
func (table *taskTable) listMarked(ctx context.Context, e *engine.Engine) (marked []container.Summary, _ error) {
	options := client.ContainerListOptions{All: true}
	table.mu.Lock()
	if len(table.claimed) == 0 {
		options.Filters = client.Filters{}.Add("label", markLabel)
	}
	table.mu.Unlock()
	list, err := e.ContainerList(ctx, options)
	for _, c := range list.Items {
		if c.Labels = table.labelsOf(c.ID, c.Labels); c.Labels[markLabel] != "" {
			marked = append(marked, c)
		}
	}
	return marked, err
}

func (table *taskTable) forget(t *task) error {
	t.mu.Lock()
	if t.destroyed = true; t.endWatch != nil {
		t.endWatch()
	}
	t.main.Close()
	t.main = nil
	t.mu.Unlock()
	t.stopCollecting()
	if err := pin.RemoveAll(t.pinDir()); err != nil {
		return err
	}
	if err := os.RemoveAll(t.dir); err != nil {
		return err
	}
	table.mu.Lock()
	defer table.mu.Unlock()
	if table.byKey[t.key] == t {
		delete(table.byKey, t.key)
	}
	return nil
}

func (table *taskTable) restore() error {
	if err := load(filepath.Join(table.dir, "mark.json"), &table.mark); err != nil || table.mark == "" {
		return err
	}
	if err := load(table.claimsFile(), &table.claimed); err != nil {
		table.logger.Warn("the list of adopted containers is lost", "error", err)
	}
	entries, err := os.ReadDir(filepath.Join(table.dir, "tasks"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		t := table.newTask(entry.Name())
		if err := load(t.file(), &t.rec); err != nil {
			// Its container now counts as dangling, and gives way to the next one of its name.
			table.logger.Warn("the record of a container is lost", "error", err)
			t.rec = record{}
		}
		table.byKey[t.key] = t
	}
	return nil
}

var invalidInName = regexp.MustCompile(`^[^a-zA-Z0-9]+|[^a-zA-Z0-9_.-]`)

// nameFor gives TASK-ALLOCATION, by which jobs and operators refer to containers.
func (table *taskTable) nameFor(t *task, id driver.TaskID) string {
	name := invalidInName.ReplaceAllStringFunc(id.Task+"-"+id.AllocID, func(string) string { return "0" })
	if name != id.Task+"-"+id.AllocID || table.anyRecord(func(key string, r record) bool { return key != t.key && r.Name == name }) {
		name += "-" + t.key[:8]
	}
	return name
}
