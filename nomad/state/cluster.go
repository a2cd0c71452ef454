package state

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

func initCluster(w *write, cmd *model.InitCluster) error {
	if w.Settings().ClusterID != "" {
		return nil
	}
	initial := &model.Settings{ClusterID: w.newID(), Version: w.Settings().Version, Scheduler: cmd.Scheduler, Autopilot: cmd.Autopilot}
	initial.Scheduler.CreateIndex, initial.Scheduler.ModifyIndex = w.index, w.index
	initial.Autopilot.CreateIndex, initial.Autopilot.ModifyIndex = w.index, w.index
	settings.Put(w.txn, initial)
	storePool(w, api.NodePool{Name: api.NodePoolAll, Description: "Every node in the cluster."})
	storePool(w, api.NodePool{Name: api.NodePoolDefault, Description: "Nodes that name no pool."})
	return putNamespace(w, &model.PutNamespace{
		Namespace: api.Namespace{Name: api.DefaultNamespace, Description: "Default shared namespace"},
	})
}

func setClusterVersion(w *write, cmd *model.SetClusterVersion) error {
	if cmd.Version > w.ClusterVersion() {
		changed := edit(w.Settings())
		changed.Version = cmd.Version
		settings.Put(w.txn, changed)
	}
	return nil
}

func checkIndex(want *uint64, have uint64) error {
	if want != nil && *want != have {
		return model.Stale.Errorf("the configuration is at index %d, not %d", have, *want)
	}
	return nil
}

func setSchedulerConfig(w *write, cmd *model.SetSchedulerConfig) error {
	changed := edit(w.Settings())
	if err := checkIndex(cmd.CheckIndex, changed.Scheduler.ModifyIndex); err != nil {
		return err
	}
	cmd.Config.CreateIndex, cmd.Config.ModifyIndex = changed.Scheduler.CreateIndex, w.index
	changed.Scheduler = cmd.Config
	settings.Put(w.txn, changed)
	w.capacityGrew()
	return nil
}

func setAutopilotConfig(w *write, cmd *model.SetAutopilotConfig) error {
	changed := edit(w.Settings())
	if err := checkIndex(cmd.CheckIndex, changed.Autopilot.ModifyIndex); err != nil {
		return err
	}
	cmd.Config.CreateIndex, cmd.Config.ModifyIndex = changed.Autopilot.CreateIndex, w.index
	changed.Autopilot = cmd.Config
	settings.Put(w.txn, changed)
	return nil
}

func putNamespace(w *write, cmd *model.PutNamespace) error {
	namespace := cmd.Namespace
	namespace.CreateIndex, namespace.ModifyIndex = w.index, w.index
	if stored := w.Namespace(namespace.Name); stored != nil {
		namespace.CreateIndex = stored.CreateIndex
	}
	namespaces.Put(w.txn, &namespace)
	return nil
}

func deleteNamespace(w *write, cmd *model.DeleteNamespace) error {
	namespace := w.Namespace(cmd.Name)
	switch {
	case namespace == nil:
		return model.NotFound.Errorf("namespace not found")
	case cmd.Name == api.DefaultNamespace:
		return model.Invalid.Errorf("can not delete default namespace")
	}
	if err := cmp.Or(checkNoCSIVolumes(w.View, cmd.Name), checkNoHostVolumes(w.View, cmd.Name), checkNoVariables(w.View, cmd.Name)); err != nil {
		return err
	}
	var dead []*model.Job
	for job := range w.JobsByPrefix(cmd.Name, "") {
		if w.JobSummary(job.JobKey).Status != model.JobDead {
			return model.Conflict.Errorf("namespace %q has non-terminal jobs, such as %q", cmd.Name, job.ID)
		}
		dead = append(dead, job)
	}
	// Left behind, they would turn up in the next namespace of that name.
	for _, job := range dead {
		w.deleteJob(job)
	}
	namespaces.Delete(w.txn, namespace)
	return nil
}

func storePool(w *write, pool api.NodePool) {
	pool.CreateIndex, pool.ModifyIndex = w.index, w.index
	if stored := w.NodePool(pool.Name); stored != nil {
		pool.CreateIndex = stored.CreateIndex
	}
	pools.Put(w.txn, &pool)
}

func refuseBuiltInPool(name string) error {
	if name == api.NodePoolAll || name == api.NodePoolDefault {
		return model.Invalid.Errorf("modifying node pool %q is not allowed", name)
	}
	return nil
}

func putNodePool(w *write, cmd *model.PutNodePool) error {
	if err := refuseBuiltInPool(cmd.Pool.Name); err != nil {
		return err
	}
	storePool(w, cmd.Pool)
	w.capacityGrew()
	return nil
}

func deleteNodePool(w *write, cmd *model.DeleteNodePool) error {
	if err := refuseBuiltInPool(cmd.Name); err != nil {
		return err
	}
	pool := w.NodePool(cmd.Name)
	if pool == nil {
		return model.NotFound.Errorf("node pool %s not found", cmd.Name)
	}
	for node := range w.NodesByPrefix("") {
		if node.Pool == cmd.Name {
			return model.Conflict.Errorf("node pool %q has nodes, such as %q", cmd.Name, node.Name)
		}
	}
	for job := range w.JobsByPrefix(api.AllNamespacesNamespace, "") {
		if job.NodePool() == cmd.Name && w.JobSummary(job.JobKey).Status != model.JobDead {
			return model.Conflict.Errorf("node pool %q has non-terminal jobs, such as %q", cmd.Name, job.ID)
		}
	}
	pools.Delete(w.txn, pool)
	return nil
}
