package nomad_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
)

func (c *cluster) saveSnapshot() *archive.Archive {
	var file bytes.Buffer
	_, err := c.server.Replica().SaveArchive(&file)
	must.NoError(c.t, err)
	saved, err := archive.Read(&file)
	must.NoError(c.t, err)
	return saved
}

func TestRestoreBringsTheOldVersionBackAtOnce(t *testing.T) {
	for _, kind := range []string{api.JobTypeService, api.JobTypeSystem} {
		for _, memory := range []string{"kept", "collected", "forgotten"} {
			t.Run(kind+" "+memory, func(t *testing.T) {
				inCluster(t, 1, func(c *cluster) {
					job, n := service("web", 1), c.nodes[0]
					job.Type = kind
					c.run(job)
					c.settle()
					saved := c.saveSnapshot()
					job.Memory = 200
					c.run(job)
					c.settle()
					must.Eq(t, 200, c.running()[0].Task.MemoryMB)
					if memory != "kept" {
						n.client.CollectAll()
					}
					if memory == "forgotten" {
						c.stopClient(n)
						c.mend()
						pass(sec)
					}
					must.NoError(t, c.server.Replica().Restore(saved))
					pass(3 * sec)
					must.Len(t, 1, c.running())
					must.Eq(t, 100, c.running()[0].Task.MemoryMB)
					must.SliceEmpty(t, c.view().Alloc(c.running()[0].Task.ID.AllocID).Reschedules)
				})
			})
		}
	}
}

func (c *cluster) wipeServer() {
	seen := c.view().AppliedIndex()
	must.NoError(c.t, c.server.Close())
	c.dir = c.t.TempDir()
	c.openServer()
	c.server.Start(http.NotFoundHandler())
	pass(5 * sec)
	for c.view().AppliedIndex() <= seen {
		_, err := c.server.Core.Apply(&model.PutNodePool{Pool: api.NodePool{Name: "filler"}})
		must.NoError(c.t, err)
	}
	pass(30 * sec)
}

func TestWipedServersStopNoTask(t *testing.T) {
	for _, wayOut := range []string{"restore", "join"} {
		t.Run(wayOut, func(t *testing.T) {
			inCluster(t, 2, func(c *cluster) {
				c.run(service("web", 1))
				c.settle()
				task, saved := c.running()[0], c.saveSnapshot()
				c.wipeServer()
				c.stopClient(task.node)
				c.mend()
				pass(30 * sec)
				must.Len(t, 1, c.running())
				must.Len(t, 1, c.view().Nodes(), must.Sprint("only the idle node joins"))
				file := filepath.Join(task.node.config.StateDir, "cluster-id")
				must.ErrorContains(t, task.node.client.Healthy(), "restore a snapshot")
				must.ErrorContains(t, task.node.client.Healthy(), "delete "+file)

				if wayOut == "restore" {
					must.NoError(t, c.server.Replica().Restore(saved))
					pass(time.Minute)
					must.Len(t, 1, c.running())
					must.Eq(t, task.Task.ID, c.running()[0].Task.ID)
				} else {
					must.NoError(t, os.Remove(file))
					pass(time.Minute)
					must.SliceEmpty(t, c.running())
				}
				everywhere := service("everywhere", 1)
				everywhere.Type = api.JobTypeSystem
				before := len(c.running())
				c.run(everywhere)
				pass(5 * sec)
				must.Len(t, before+2, c.running())
			})
		})
	}
}

func TestNodeThatStoppedItsTasksInAnOutageHasThemReplacedAtOnce(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		job := service("web", 1)
		job.StopAfter = 20 * sec
		c.run(job)
		c.settle()
		c.restartServer(time.Minute)
		pass(6 * sec)
		must.Len(t, 2, c.starts())
		must.SliceEmpty(t, c.view().Alloc(c.running()[0].Task.ID.AllocID).Reschedules)
	})
}

func TestNodeWithoutItsStateNeverRunsTwoCopies(t *testing.T) {
	for _, files := range [][]string{{"drover-client.db"}, {"drover-client.db", "secret-id"}, {"drover-client.db", "secret-id", "client-id", "cluster-id"}} {
		t.Run(fmt.Sprint(files), func(t *testing.T) {
			inCluster(t, 2, func(c *cluster) {
				job := service("web", 1)
				job.Slow = true
				c.run(job)
				c.settle()
				n := c.running()[0].node
				c.stopClient(n)
				for _, file := range files {
					must.NoError(t, os.Remove(filepath.Join(n.config.StateDir, file)))
				}
				c.startClient(n)
				pass(time.Minute)
				all := c.starts()
				must.Len(t, 2, all)
				must.Len(t, 1, c.running())
				must.False(t, all[0].lifetime().overlaps(all[1].lifetime()))
			})
		})
	}
}

func TestNodeThatDiesInAnElectionIsTheOnlyOneMarkedDown(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		c.run(service("web", 1))
		c.settle()
		dead := c.running()[0].node
		c.stopClient(dead)
		dead.driver.Reboot()
		since := c.view().AppliedIndex()
		c.restartServer(30 * sec)
		pass(time.Minute)
		must.False(t, c.view().Node(dead.id).Ready())
		survivor := c.view().Node(c.running()[0].node.id)
		must.True(t, survivor.Ready())
		must.LessEq(t, since, survivor.ModifyIndex)
	})
}

func TestNodeThatChangesItsPoolStillStopsAndReportsItsWork(t *testing.T) {
	inCluster(t, 2, func(c *cluster) {
		web := service("web", 1)
		c.run(web)
		c.settle()
		first := c.running()[0]
		c.stopClient(first.node)
		first.node.config.Pool = "other"
		c.mend()
		pass(sec)
		web.Memory++
		c.run(web)
		pass(time.Minute)
		must.Len(t, 1, c.running())
		must.NotEq(t, first.node.id, c.running()[0].node.id)
		must.Eq(t, api.AllocClientStatusComplete, c.view().Alloc(first.Task.ID.AllocID).ClientStatus())
	})
}

func TestStoppingAllocationOutlastsGarbageCollectionAndKeepsItsRoom(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		old, next := service("old", 1), service("next", 1)
		old.Slow, old.Memory, next.Memory = true, 600, 600
		c.run(old)
		c.settle()
		_, err := c.server.Core.Apply(&model.StopJob{Job: old.key(), Purge: true, KeepVersions: 1})
		must.NoError(t, err)
		must.NoError(t, c.server.Admin.CollectGarbage())
		must.NotNil(t, c.view().Alloc(c.running()[0].Task.ID.AllocID))
		c.run(next)
		pass(time.Minute)
		all := c.starts()
		must.Len(t, 2, all)
		must.False(t, all[0].lifetime().overlaps(all[1].lifetime()))
	})
}

func TestMendedJobRunsSoonAfterAPurgeThoughAPoststopTaskCannotStart(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		n, web := c.nodes[0], service("web", 1)
		c.stopClient(n)
		n.config.Providers = func(*provide.Node) ([]*provide.Provider, error) {
			prepare := func(ctx context.Context, task string) error {
				if task == "last" {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			return []*provide.Provider{{ID: "stuck", For: func(provide.Alloc) *provide.Provision { return &provide.Provision{Prepare: prepare} }}}, nil
		}
		c.mend()
		broken := web.job()
		broken.TaskGroups[0].AddTask(&api.Task{Name: "last", Driver: driverName, Lifecycle: &api.TaskLifecycle{Hook: api.TaskLifecycleHookPoststop}, Resources: &api.Resources{MemoryMB: new(10)}})
		_, _, err := c.server.Jobs.Register(&api.JobRegisterRequest{Job: broken})
		must.NoError(t, err)
		c.settle()
		for _, purge := range []bool{false, true} {
			pass(time.Minute)
			_, err = c.server.Core.Apply(&model.StopJob{Job: web.key(), Purge: purge, KeepVersions: 1})
			must.NoError(t, err)
		}
		c.run(web)
		pass(25 * sec)
		must.Len(t, 2, c.starts())
		must.Len(t, 1, c.running())
	})
}

func TestNodeTellsItsFactsAgainAfterARestore(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		n, saved := c.nodes[0], c.saveSnapshot()
		c.stopClient(n)
		n.config.Class = "changed since"
		c.mend()
		pass(sec)
		must.NoError(t, c.server.Replica().Restore(saved))
		pass(10 * sec)
		must.Eq(t, "changed since", c.view().Node(n.id).Class)
	})
}

func TestServicesOutlastASilenceUntilTheirAllocationIsLost(t *testing.T) {
	inCluster(t, 1, func(c *cluster) {
		n, web := c.nodes[0], service("web", 1)
		c.stopClient(n)
		n.config.Providers = func(*provide.Node) ([]*provide.Provider, error) {
			return []*provide.Provider{{ID: "services", For: func(alloc provide.Alloc) *provide.Provision {
				id := alloc.Look().Alloc.ID
				alloc.Publish(func(p *model.Provided) { p.Services = []model.ServiceInstance{{ID: "_nomad-task-" + id, Name: "web"}} })
				return nil
			}}}, nil
		}
		c.mend()
		web.LostAfter, web.Irreplaceable = 2*time.Minute, true
		c.run(web)
		c.settle()
		c.cut(n)
		pass(30 * sec)
		must.False(t, c.view().Node(n.id).Ready())
		c.mend()
		pass(20 * sec)
		must.Len(t, 1, c.view().ServicesByJob(web.key()))
		c.cut(n)
		pass(3 * time.Minute)
		must.SliceEmpty(t, c.view().ServicesByJob(web.key()))
	})
}
