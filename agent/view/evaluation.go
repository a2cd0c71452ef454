package view

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Evaluation is a whole evaluation.
type Evaluation struct {
	ID                string
	Namespace         string
	Priority          int
	Type              string
	TriggeredBy       string
	JobID             string
	JobModifyIndex    uint64 `json:",omitempty"`
	NodeID            string `json:",omitempty"`
	NodeModifyIndex   uint64 `json:",omitempty"`
	DeploymentID      string `json:",omitempty"`
	Status            string
	StatusDescription string                           `json:",omitempty"`
	WaitUntil         time.Time                        `json:",omitzero"`
	NextEval          string                           `json:",omitempty"`
	PreviousEval      string                           `json:",omitempty"`
	BlockedEval       string                           `json:",omitempty"`
	RelatedEvals      []EvaluationStub                 `json:",omitempty"`
	FailedTGAllocs    map[string]*api.AllocationMetric `json:",omitempty"`
	PlanAnnotations   *api.PlanAnnotations             `json:",omitempty"`
	QueuedAllocations map[string]int                   `json:",omitempty"`
	SnapshotIndex     uint64                           `json:",omitempty"`
	CreateIndex       uint64
	ModifyIndex       uint64
	CreateTime        int64
	ModifyTime        int64
}

// NewEvaluation shows an evaluation, without its related ones.
func NewEvaluation(e *model.Evaluation) *Evaluation {
	return &Evaluation{
		ID:                e.ID,
		Namespace:         e.Namespace,
		Priority:          e.Priority,
		Type:              e.Type,
		TriggeredBy:       e.TriggeredBy,
		JobID:             e.JobID,
		JobModifyIndex:    e.JobModifyIndex,
		NodeID:            e.NodeID,
		NodeModifyIndex:   e.NodeModifyIndex,
		DeploymentID:      e.DeploymentID,
		Status:            e.Status,
		StatusDescription: e.StatusDescription,
		WaitUntil:         e.WaitUntil,
		NextEval:          e.NextEval,
		PreviousEval:      e.PreviousEval,
		BlockedEval:       e.BlockedEval,
		FailedTGAllocs:    NewFailures(e.FailedTGAllocs),
		PlanAnnotations:   e.PlanAnnotations,
		QueuedAllocations: e.QueuedAllocations,
		SnapshotIndex:     e.SnapshotIndex,
		CreateIndex:       e.CreateIndex,
		ModifyIndex:       e.ModifyIndex,
		CreateTime:        e.CreateTime,
		ModifyTime:        e.ModifyTime,
	}
}

// NewFailures shows why groups could not be placed.
func NewFailures(byGroup map[string]*api.AllocationMetric) map[string]*api.AllocationMetric {
	return withZeros(byGroup)
}

// EvaluationStub is an evaluation that another one is related to.
type EvaluationStub struct {
	api.EvaluationStub
	WaitUntil *time.Time
}

// NewEvaluationStub shows a related evaluation.
func NewEvaluationStub(e *model.Evaluation) EvaluationStub {
	return EvaluationStub{WaitUntil: timeOrNull(e.WaitUntil), EvaluationStub: api.EvaluationStub{
		ID:                e.ID,
		Namespace:         e.Namespace,
		Priority:          e.Priority,
		Type:              e.Type,
		TriggeredBy:       e.TriggeredBy,
		JobID:             e.JobID,
		NodeID:            e.NodeID,
		DeploymentID:      e.DeploymentID,
		Status:            e.Status,
		StatusDescription: e.StatusDescription,
		NextEval:          e.NextEval,
		PreviousEval:      e.PreviousEval,
		BlockedEval:       e.BlockedEval,
		CreateIndex:       e.CreateIndex,
		ModifyIndex:       e.ModifyIndex,
		CreateTime:        e.CreateTime,
		ModifyTime:        e.ModifyTime,
	}}
}
