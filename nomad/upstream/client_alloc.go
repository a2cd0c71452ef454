package upstream

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

// clientAlloc is the bucket of one allocation, being read.
type clientAlloc struct {
	*clientState
	id     string
	bucket *clientBucket
	// record is the allocation as the servers last sent it, and assigned the same in Drover's terms.
	record   *allocation
	assigned *model.Allocation
	// acknowledged is the last report that the servers took.
	acknowledged clientReport
	tasks        map[string]*clientTask
}

type clientReport struct {
	ClientStatus, ClientDescription string
	TaskStates                      map[string]*clientTaskState
	NetworkStatus                   *api.AllocNetworkStatus
	// The record "deploy_status" is newer.
	DeploymentStatus dropped
}

func (a *clientAlloc) read() (*handover.Alloc, error) {
	if err := a.readAssignment(); err != nil {
		return nil, err
	}
	alloc := &handover.Alloc{Assigned: a.assigned, Tasks: map[string]*handover.Task{}}
	a.tasks = map[string]*clientTask{}
	for _, spec := range a.assigned.TaskGroup().Tasks {
		stored := &clientTask{clientAlloc: a, spec: spec, bucket: a.bucket.bucket(taskBucket + spec.Name)}
		task, err := stored.read()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", named("task", spec.Name), err)
		}
		a.tasks[spec.Name], alloc.Tasks[spec.Name] = stored, task
		// No hook of a task runs before all those of its allocation are done.
		alloc.Prepared = alloc.Prepared || len(stored.local.Hooks) > 0
		if network := value(stored.local.TaskHandle).Config.NetworkIsolation; network.Path != "" && (alloc.Network == nil || task.Start != nil) {
			alloc.Network = &handover.Network{Path: network.Path, Holder: network.Labels["docker_sandbox_container_id"]}
		}
	}
	for _, read := range clientAllocReaders {
		if err := read(a, alloc); err != nil {
			return nil, err
		}
	}
	a.warnOfUnasked(named("allocation", a.id), a.bucket)
	return alloc, nil
}

func (a *clientAlloc) readAssignment() error {
	report, err := decodeKey[struct{ State clientReport }](&a.decoder, a.bucket, "acknowledged_state")
	if a.acknowledged = value(report).State; err != nil {
		return err
	}
	stored, err := decodeKey[struct{ Alloc allocation }](&a.decoder, a.bucket, "alloc")
	if err != nil {
		return err
	}
	if a.record = new(value(stored).Alloc); a.record.ID != a.id || len(a.record.Job) <= 1 || !filepath.IsLocal(a.id) || strings.ContainsAny(a.id, "/.") {
		return errors.New("its record is missing, or is another's")
	}
	job, err := a.job(a.record.Job)
	if err != nil {
		return err
	}
	if a.assigned, err = a.record.convert(job); err != nil {
		return err
	}
	network, err := decodeKey[struct{ NetworkStatus api.AllocNetworkStatus }](&a.decoder, a.bucket, "network_status")
	for _, status := range []api.AllocNetworkStatus{value(a.acknowledged.NetworkStatus), value(network).NetworkStatus} {
		if status != (api.AllocNetworkStatus{}) {
			a.assigned.Observed.Network = &status
		}
	}
	return err
}

// job reads each version once.
func (c *clientState) job(encoded raw) (*model.Job, error) {
	stored := jobIn(&c.decoder, encoded)
	key := stored.versionKey()
	if c.jobs[key] == nil {
		row, err := stored.convert(&c.decoder)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", stored.describe(), err)
		}
		c.jobs[key] = row
	}
	return c.jobs[key], nil
}

// reportedEnd says that the client had told the servers of the allocation's end.
func (a *clientAlloc) reportedEnd() bool {
	status := a.acknowledged.ClientStatus
	return status == api.AllocClientStatusComplete || status == api.AllocClientStatusFailed
}

// isOver says of an allocation that cannot be read that nothing of it runs, or is to.
func (a *clientAlloc) isOver() bool {
	for _, name := range a.bucket.names() {
		// Fields that Drover does not know may be why it cannot be read.
		state, _ := decodeNested[clientTaskState](&a.decoder, a.bucket.bucket(name).get("task_state"))
		if state.State != model.TaskDead {
			return false
		}
	}
	return a.reportedEnd() || a.bucket.get("alloc") == nil
}

func readAllocHealth(a *clientAlloc, alloc *handover.Alloc) error {
	stored, err := decodeKey[struct {
		DeploymentStatus struct {
			Healthy             *bool
			Timestamp           time.Time
			Canary, ModifyIndex dropped
		}
	}](&a.decoder, a.bucket, "deploy_status")
	// A verdict from before the servers' copy is in that copy, unless it was for an earlier deployment.
	if status := value(stored).DeploymentStatus; status.Healthy != nil && !status.Timestamp.Before(a.assigned.ModifyTime) {
		alloc.Health = &model.Health{DeploymentID: a.assigned.DeploymentID, Healthy: *status.Healthy, Time: status.Timestamp}
	} else {
		alloc.Health = a.assigned.Observed.Health
	}
	return err
}
