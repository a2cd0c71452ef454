package state

import (
	"cmp"

	"github.com/drover/drover/model"
)

// evaluate has the scheduler look at a job, at most once per write. It does
// nothing for a job that is purged or never placed.
func (w *write) evaluate(k model.JobKey, trigger string, describe func(*model.Evaluation)) {
	job := w.Job(k)
	if job == nil || job.IsParent() || w.evaluated[k] {
		return
	}
	w.evaluated[k] = true
	eval := model.NewEvaluation(w.newID(), job, trigger)
	if describe != nil {
		describe(eval)
	}
	w.putEval(eval)
	w.outcome.EvalIDs = append(w.outcome.EvalIDs, eval.ID)
}

func (w *write) evaluateAtPriority(job *model.Job, trigger string, priority int) {
	w.evaluate(job.JobKey, trigger, func(eval *model.Evaluation) {
		eval.Priority = cmp.Or(priority, eval.Priority)
	})
}

func (w *write) evaluateDeployment(deployment *model.Deployment) {
	w.evaluate(deployment.JobKey(), model.TriggerDeployment, func(eval *model.Evaluation) {
		eval.DeploymentID = deployment.ID
	})
}

func (w *write) putEval(eval *model.Evaluation) {
	stored := w.Eval(eval.ID)
	eval.CreateIndex, eval.CreateTime = w.index, w.now.UnixNano()
	eval.ModifyIndex, eval.ModifyTime = w.index, w.now.UnixNano()
	if stored != nil {
		eval.CreateIndex, eval.CreateTime = stored.CreateIndex, stored.CreateTime
	}
	summary := w.summary(model.EvalJob(eval))
	countEval(summary, stored, -1)
	countEval(summary, eval, +1)
	evals.Put(w.txn, eval)
}

func (w *write) deleteEval(eval *model.Evaluation) {
	countEval(w.summary(model.EvalJob(eval)), eval, -1)
	evals.Delete(w.txn, eval)
}
