package events

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/nomad/events"
	"github.com/drover/drover/nomad/state"
)

const (
	eventHeartbeat = 10 * time.Second
	// eventWriteTimeout frees what is held for a subscriber that has stopped reading.
	eventWriteTimeout = time.Minute
)

// eventLine is one line of the stream. An empty one is a heartbeat.
type eventLine struct {
	Index  uint64       `json:",omitempty"`
	Events []shownEvent `json:",omitempty"`
	Err    string       `json:",omitempty"`
}

type shownEvent struct {
	Topic      api.Topic
	Type       string
	Key        string
	Namespace  string
	FilterKeys []string
	Index      uint64
	Payload    eventPayload
}

type eventPayload struct {
	Job        *api.Job                 `json:",omitempty"`
	Deleted    bool                     `json:",omitempty"`
	Evaluation *view.Evaluation         `json:",omitempty"`
	Deployment *view.Deployment         `json:",omitempty"`
	Allocation *view.Allocation         `json:",omitempty"`
	Node       *view.Node               `json:",omitempty"`
	NodePool   *view.NodePool           `json:",omitempty"`
	Service    *api.ServiceRegistration `json:",omitempty"`
}

func showEvent(commit *state.Commit, e events.Event) shownEvent {
	shown := shownEvent{Topic: e.Topic, Type: e.Type, Key: e.Key, Namespace: e.Namespace, FilterKeys: e.FilterKeys, Index: commit.Index}
	switch payload := &shown.Payload; e.Topic {
	case api.TopicJob:
		payload.Job, payload.Deleted = view.NewJobWithoutCredentials(commit.View(), e.Job), e.Deleted
	case api.TopicEvaluation:
		payload.Evaluation = view.NewEvaluation(e.Evaluation)
	case api.TopicDeployment:
		payload.Deployment = view.NewDeployment(commit.View(), e.Deployment)
	case api.TopicAllocation:
		payload.Allocation = view.NewAllocationWithoutJob(e.Allocation)
	case api.TopicNode:
		payload.Node = view.NewNode(e.Node)
	case api.TopicNodePool:
		payload.NodePool = view.NewNodePool(e.NodePool)
	case api.TopicService:
		payload.Service = e.Service
	}
	return shown
}

func (d Deps) streamEvents(r *httpapi.Request) (any, error) {
	namespace, topics := r.Namespace(), r.Query["topic"]
	if err := r.RequireFunc(func(c *httpapi.Caller) bool { return maySubscribe(c, namespace, topics) }); err != nil {
		return nil, err
	}
	broker := d.Broker
	if broker == nil {
		return nil, errors.New("the event stream is off on this server: its enable_event_broker is false")
	}
	subscription := broker.Subscribe(r.Number("index"))
	defer subscription.Close()

	r.StartStream("application/json")
	r.Writer.Header().Set("Cache-Control", "no-cache")
	if missed := subscription.MissedThrough; missed > 0 {
		r.Writer.Header().Set("X-Drover-Missed-Through", strconv.FormatUint(missed, 10))
	}
	out := eventWriter{json.NewEncoder(r.Writer), http.NewResponseController(r.Writer), events.NewFilter(namespace, topics)}
	heartbeat := time.NewTicker(eventHeartbeat)
	defer heartbeat.Stop()
	err := out.send(eventLine{})
	for err == nil {
		select {
		case <-r.Context().Done():
			err = context.Cause(r.Context())
		case <-heartbeat.C:
			err = out.send(eventLine{})
		case commit, open := <-subscription.Commits():
			if !open {
				err = subscription.Err()
			} else if err = r.Reauthorize(); err == nil {
				err = out.sendCommit(commit, r.Caller)
			}
		}
	}
	if !errors.Is(err, context.Canceled) {
		// The reader may have gone.
		_ = out.send(eventLine{Err: err.Error()})
	}
	return nil, err
}

type eventWriter struct {
	encoder *json.Encoder
	conn    *http.ResponseController
	filter  events.Filter
}

// sendCommit puts each event on a line of its own, as upstream does.
func (w eventWriter) sendCommit(commit *state.Commit, to *httpapi.Caller) error {
	for event := range events.Of(commit) {
		if !w.filter.Matches(event) || !maySee(to, event) {
			continue
		}
		if err := w.write(eventLine{Index: commit.Index, Events: []shownEvent{showEvent(commit, event)}}); err != nil {
			return err
		}
	}
	return w.conn.Flush()
}

func (w eventWriter) send(line eventLine) error { return errors.Join(w.write(line), w.conn.Flush()) }

func (w eventWriter) write(line eventLine) error {
	// Not every connection has deadlines, and the stream works without them.
	_ = w.conn.SetWriteDeadline(time.Now().Add(eventWriteTimeout))
	return w.encoder.Encode(line)
}
