package keeper

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

// Inventory implements driver.Inventoried.
func (c *Client) Inventory() driver.Inventory { return inventory{c.dir} }

// inventory reads files, and asks no keeper: the one that runs may be of an earlier release.
type inventory struct{ dir string }

func (in inventory) List() (ids []driver.TaskID, _ error) {
	records, err := loadRecords(filepath.Join(in.dir, tasksDir))
	for _, rec := range records {
		if rec.ID != (driver.TaskID{}) {
			ids = append(ids, rec.ID)
		}
	}
	return ids, err
}

// taskOwner is what a process's environment says of it.
type taskOwner struct {
	allocID, task string
	// abandoned says that it descends from a keeper whose directory has been replaced by ours.
	abandoned bool
}

func (in inventory) Strays(ctx context.Context) (strays []driver.Stray, _ error) {
	found, err := in.unrecorded(ctx)
	for owner, processes := range found {
		// Every task has a name. Any script of an operator's may set NOMAD_ALLOC_ID alone.
		if owner.task == "" && !owner.abandoned {
			continue
		}
		strays = append(strays, driver.Stray{
			AllocID: owner.allocID, Task: owner.task, Own: owner.abandoned,
			End: func(ctx context.Context) error { return in.end(ctx, owner, processes) },
		})
	}
	return strays, err
}

func (in inventory) end(ctx context.Context, owner taskOwner, processes []proc.ID) error {
	grace, cancel := context.WithTimeout(ctx, driver.StrayGrace)
	defer cancel()
	_ = signalAndWait(grace, processes, unix.SIGTERM) // what is left is killed
	for {
		// They may have forked meanwhile.
		found, err := in.unrecorded(ctx)
		processes = slices.DeleteFunc(slices.Concat(processes, found[owner]), func(id proc.ID) bool { return !id.Alive() })
		if err != nil || len(processes) == 0 {
			return err
		}
		if err := signalAndWait(ctx, processes, unix.SIGKILL); err != nil {
			return err
		}
	}
}

func signalAndWait(ctx context.Context, processes []proc.ID, signal unix.Signal) (err error) {
	for _, id := range processes {
		err = errors.Join(err, id.Signal(signal))
	}
	for _, id := range processes {
		if err == nil {
			err = id.Wait(ctx)
		}
	}
	return err
}

// unrecorded returns the processes of each task that has no record.
func (in inventory) unrecorded(ctx context.Context) (map[taskOwner][]proc.ID, error) {
	pids, listErr := proc.List()
	// Read second, these include the record of each process that was listed.
	records, err := loadRecords(filepath.Join(in.dir, tasksDir))
	if err = errors.Join(listErr, err); err != nil {
		return nil, err
	}
	tree := processTree{dir: in.dir, keeper: lockHolder(in.dir), nodes: map[int]processNode{}, facts: readProcesses(ctx, in.dir, pids)}
	recorded := map[taskOwner]bool{}
	for _, rec := range records {
		recorded[taskOwner{allocID: rec.ID.AllocID, task: rec.ID.Task}] = true
		tree.adopts = tree.adopts || rec.FinishedAt.IsZero()
	}
	found := map[taskOwner][]proc.ID{}
	for _, pid := range pids {
		node := tree.look(pid)
		if owner := node.owner; owner != (taskOwner{}) && !recorded[owner] && !node.isKeeper && pid != os.Getpid() {
			found[owner] = append(found[owner], node.id)
		}
	}
	return found, ctx.Err()
}

// processTree tells which task each process belongs to.
type processTree struct {
	dir    string
	keeper int
	// adopts says that there are records to take tasks over by, so an earlier keeper abandons nothing.
	adopts bool
	nodes  map[int]processNode
	facts  map[int]processFacts
}

type processNode struct {
	id       proc.ID
	owner    taskOwner
	isKeeper bool
}

// look goes by the parent, for a process that has cleared or overwritten its environment.
func (tree processTree) look(pid int) (node processNode) {
	if node, seen := tree.nodes[pid]; seen {
		return node
	}
	// Reused PIDs could form a circle.
	tree.nodes[pid] = node
	facts, known := tree.facts[pid]
	if !known {
		return node
	}
	node = processNode{id: facts.id, owner: tree.look(facts.parent).owner, isKeeper: facts.isKeeper}
	if node.isKeeper {
		node.owner = taskOwner{abandoned: pid != tree.keeper && !tree.adopts}
	} else {
		node.owner.allocID, node.owner.task = cmp.Or(facts.named.allocID, node.owner.allocID), cmp.Or(facts.named.task, node.owner.task)
	}
	tree.nodes[pid] = node
	return node
}
