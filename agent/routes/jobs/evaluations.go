package jobs

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func showEval(e *model.Evaluation) any { return view.NewEvaluation(e) }

func pageEvals(r *httpapi.Request, evals []*model.Evaluation) (any, error) {
	return httpapi.Listing[*model.Evaluation]{
		Position: func(e *model.Evaluation) httpapi.Position { return r.ByCreation(e.CreateIndex, e.ID) },
		Full:     func(e *model.Evaluation) any { return e },
		Stub:     showEval,
	}.Page(r, evals)
}

func selectEvals(r *httpapi.Request, v *state.View) []*model.Evaluation {
	return httpapi.Select(v.EvalsByPrefix(r.Param("prefix")), func(e *model.Evaluation) bool {
		return r.InScope(e.Namespace) && r.Matches("job", e.JobID) && r.Matches("status", e.Status)
	})
}

func listEvals(r *httpapi.Request, v *state.View) (any, error) {
	return pageEvals(r, selectEvals(r, v))
}

func filterEvals(evals []*model.Evaluation, expression string) (matched []*model.Evaluation, err error) {
	matches, err := httpapi.ParseFilter(expression)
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

func countEvals(r *httpapi.Request, v *state.View) (any, error) {
	matched, err := filterEvals(selectEvals(r, v), r.Param("filter"))
	return struct {
		Count int
		httpapi.QueryMeta
	}{len(matched), r.QueryMeta(v.Index())}, err
}

func getEval(r *httpapi.Request, v *state.View) (any, error) {
	eval := v.Eval(r.ID())
	if eval == nil {
		return nil, httpapi.NotFound("eval not found")
	}
	shown := view.NewEvaluation(eval)
	if r.Flag("related") {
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

func listEvalAllocs(r *httpapi.Request, v *state.View) (any, error) {
	return lists.PageAllocs(r, v, evalAllocs(v, v.Eval(r.ID())))
}

func (d Deps) deleteEvals(r *httpapi.Request, in *api.EvalDeleteRequest) (_ any, err error) {
	var count int
	var outcome model.Outcome
	switch {
	case (len(in.EvalIDs) == 0) == (in.Filter == ""):
		return nil, httpapi.BadRequest("evals must be deleted by either ID or filter")
	case in.Filter == "":
		count, outcome, err = d.Jobs.DeleteEvals(in.EvalIDs)
	default:
		count, outcome, err = d.Jobs.DeleteMatchingEvals(func(evals []*model.Evaluation) ([]*model.Evaluation, error) {
			return filterEvals(slices.DeleteFunc(evals, func(e *model.Evaluation) bool { return !r.InScope(e.Namespace) }), in.Filter)
		})
	}
	if err != nil {
		return nil, err
	}
	return struct {
		Count int
		httpapi.Written
	}{count, r.Wrote(outcome).Written}, nil
}
