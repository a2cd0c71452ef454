package httpapi

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func showEval(e *model.Evaluation) any { return view.NewEvaluation(e) }

func pageEvals(r *request, evals []*model.Evaluation) (any, error) {
	return listing[*model.Evaluation]{
		position: func(e *model.Evaluation) position { return r.byCreation(e.CreateIndex, e.ID) },
		whole:    func(e *model.Evaluation) any { return e },
		stub:     showEval,
	}.page(r, evals)
}

func selectEvals(r *request, v *state.View) []*model.Evaluation {
	return keep(v.EvalsByPrefix(r.param("prefix")), func(e *model.Evaluation) bool {
		return r.covers(e.Namespace) && r.selects("job", e.JobID) && r.selects("status", e.Status)
	})
}

func listEvals(r *request, v *state.View) (any, error) { return pageEvals(r, selectEvals(r, v)) }

func filterEvals(evals []*model.Evaluation, expression string) (matched []*model.Evaluation, err error) {
	matches, err := parseFilter(expression)
	if err != nil {
		return nil, err
	}
	for _, eval := range evals {
		if ok, err := matches(func() any { return eval }); err != nil {
			return nil, err
		} else if ok {
			matched = append(matched, eval)
		}
	}
	return matched, nil
}

func countEvals(r *request, v *state.View) (any, error) {
	matched, err := filterEvals(selectEvals(r, v), r.param("filter"))
	return struct {
		Count int
		queryMeta
	}{len(matched), r.meta(v.Index())}, err
}

func getEval(r *request, v *state.View) (any, error) {
	eval := v.Eval(r.id())
	if eval == nil {
		return nil, notFound("eval not found")
	}
	shown := view.NewEvaluation(eval)
	if r.flag("related") {
		shown.RelatedEvals = view.Each(relatedEvals(v, eval), view.NewEvaluationStub)
	}
	return shown, nil
}

// relatedEvals follows the links between evaluations, nearest first.
func relatedEvals(v *state.View, first *model.Evaluation) []*model.Evaluation {
	found, seen := []*model.Evaluation{first}, map[string]bool{first.ID: true, "": true}
	for i := 0; i < len(found); i++ {
		for _, id := range []string{found[i].NextEval, found[i].PreviousEval, found[i].BlockedEval} {
			if seen[id] {
				continue
			}
			seen[id] = true
			if eval := v.Eval(id); eval != nil {
				found = append(found, eval)
			}
		}
	}
	return found[1:]
}

func evalAllocs(v *state.View, eval *model.Evaluation) []*model.Allocation {
	if eval == nil {
		return nil
	}
	return slices.DeleteFunc(v.AllocsByJob(model.EvalJob(eval)), func(a *model.Allocation) bool { return a.EvalID != eval.ID })
}

func listEvalAllocs(r *request, v *state.View) (any, error) {
	return pageAllocs(r, v, evalAllocs(v, v.Eval(r.id())))
}

func deleteEvals(r *request, in *api.EvalDeleteRequest) (_ any, err error) {
	var count int
	var outcome model.Outcome
	switch {
	case (len(in.EvalIDs) == 0) == (in.Filter == ""):
		return nil, badRequest("evals must be deleted by either ID or filter")
	case in.Filter == "":
		count, outcome, err = r.Server.Jobs.DeleteEvals(in.EvalIDs)
	default:
		count, outcome, err = r.Server.Jobs.DeleteMatchingEvals(func(evals []*model.Evaluation) ([]*model.Evaluation, error) {
			return filterEvals(slices.DeleteFunc(evals, func(e *model.Evaluation) bool { return !r.covers(e.Namespace) }), in.Filter)
		})
	}
	if err != nil {
		return nil, err
	}
	return struct {
		Count int
		written
	}{count, r.wrote(outcome).written}, nil
}
