package stored

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// load writes variables and runs batch jobs through every agent in turn, and
// remembers the writes that were acknowledged.
type load struct {
	t       *testing.T
	cluster *harness.Cluster
	batch   *api.Job

	tried           int
	variables, jobs []string
	acknowledged    atomic.Int64
}

func newLoad(t *testing.T, c *harness.Cluster) *load {
	batch, err := c.API().Jobs().ParseHCL(harness.OneTask("batch", "batch", "", harness.ShellTask(
		`echo run >>`+c.Dir+`/runs/$NOMAD_JOB_ID`)), true)
	must.NoError(t, err)
	c.File("runs/.keep", "")
	return &load{t: t, cluster: c, batch: batch}
}

// during keeps writing from before step until after it.
func (l *load) during(step func()) {
	ctx, stop := context.WithCancel(l.t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ctx.Err() == nil {
			l.write()
			time.Sleep(10 * time.Millisecond)
		}
	})
	l.awaitProgress()
	step()
	l.awaitProgress()
}

// awaitProgress waits for more writes than the servers keep in their logs.
func (l *load) awaitProgress() {
	goal := l.acknowledged.Load() + 30
	l.cluster.Await("more writes", func() bool { return l.acknowledged.Load() >= goal })
}

// write fails when its agent is down, and that is no fault.
func (l *load) write() {
	l.tried++
	client, name := l.cluster.Agents[l.tried%len(l.cluster.Agents)].API(), fmt.Sprint("load-", l.tried)
	if l.tried%7 == 0 {
		l.batch.ID, l.batch.Name = &name, &name
		if _, _, err := client.Jobs().Register(l.batch, nil); err != nil {
			return
		}
		l.jobs = append(l.jobs, name)
	} else {
		if _, _, err := client.Variables().Create(&api.Variable{Path: name, Items: api.VariableItems{"name": name}}, nil); err != nil {
			return
		}
		l.variables = append(l.variables, name)
	}
	l.acknowledged.Add(1)
}

// check fails unless every acknowledged variable can be read, and every acknowledged job has run once.
func (l *load) check() {
	client := l.cluster.API()
	for _, name := range l.variables {
		items, _, err := client.Variables().GetVariableItems(name, nil)
		must.NoError(l.t, err, must.Sprint(name))
		must.Eq(l.t, name, items["name"])
	}
	for _, name := range l.jobs {
		l.cluster.AwaitAllocs(1, name, api.AllocClientStatusComplete)
		runs, err := os.ReadFile(filepath.Join(l.cluster.Dir, "runs", name))
		must.NoError(l.t, err)
		must.Eq(l.t, "run\n", string(runs), must.Sprint(name))
	}
	l.t.Logf("%d variables and %d jobs of %d writes were acknowledged", len(l.variables), len(l.jobs), l.tried)
}
