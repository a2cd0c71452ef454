package control_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestLaunches(t *testing.T) {
	const layout, never = "2006-01-02 15:04", "0001-01-01 00:00"
	at := func(text string) time.Time {
		parsed, err := time.Parse(layout, text)
		must.NoError(t, err)
		return parsed
	}
	// All times are UTC. New York's clocks skip 02:00 on 8 March and repeat 01:00 on 1 November.
	for _, c := range []struct {
		name, zone            string
		crons                 []string
		since, now, due, next string
	}{
		{"not yet", "UTC", []string{"0 * * * *"}, "2026-01-01 10:00", "2026-01-01 10:59", never, "2026-01-01 11:00"},
		{"on the dot", "UTC", []string{"0 * * * *"}, "2026-01-01 10:00", "2026-01-01 11:00", "2026-01-01 11:00", "2026-01-01 12:00"},
		{"years missed make one launch", "UTC", []string{"* * * * *"}, "2016-01-01 10:00", "2026-01-01 10:30", "2026-01-01 10:30", "2026-01-01 10:31"},
		{"one missed long ago", "UTC", []string{"@yearly"}, "2025-12-31 23:59", "2026-07-01 00:00", "2026-01-01 00:00", "2027-01-01 00:00"},
		{"several", "UTC", []string{"0 9 * * *", "30 8 * * *"}, "2026-01-01 00:00", "2026-01-01 08:45", "2026-01-01 08:30", "2026-01-01 09:00"},
		{"one of them is over", "UTC", []string{"0 9 * * *", "0 0 1 1 * 2020"}, "2026-01-01 00:00", "2026-01-01 01:00", never, "2026-01-01 09:00"},
		{"the last ever", "UTC", []string{"0 0 1 1 * 2026"}, "2025-01-01 00:00", "2026-02-01 00:00", "2026-01-01 00:00", never},
		{"clock set back", "UTC", []string{"0 * * * *"}, "2026-01-01 11:00", "2026-01-01 10:30", never, "2026-01-01 12:00"},
		{"zone", "Asia/Tokyo", []string{"0 3 * * *"}, "2026-01-01 00:00", "2026-01-01 18:00", "2026-01-01 18:00", "2026-01-02 18:00"},
		{"into summer time", "America/New_York", []string{"0 9 * * *"}, "2026-03-07 14:00", "2026-03-07 15:00", never, "2026-03-08 13:00"},
		{"an hour that is skipped", "America/New_York", []string{"30 2 * * *"}, "2026-03-07 07:30", "2026-03-08 12:00", never, "2026-03-09 06:30"},
		{"an hour that is repeated", "America/New_York", []string{"30 1 * * *"}, "2026-10-31 05:30", "2026-11-01 05:30", "2026-11-01 05:30", "2026-11-01 06:30"},
	} {
		spec := &api.PeriodicConfig{Specs: c.crons, TimeZone: &c.zone}
		spec.Canonicalize()
		periodic := new(*(&model.Job{Spec: &api.Job{Periodic: spec}}).Periodic())
		due, next := control.Launches(periodic, at(c.since), at(c.now))
		test.Eq(t, []string{c.due, c.next}, []string{due.UTC().Format(layout), next.UTC().Format(layout)}, test.Sprint(c.name))

		periodic.Enabled = false
		due, next = control.Launches(periodic, at(c.since), at(c.now))
		test.True(t, due.IsZero() && next.IsZero(), test.Sprint(c.name, ", disabled"))
	}
}

func parameterized(t *testing.T, payload string) *model.Job {
	spec := statetest.Spec("work", api.JobTypeBatch, 1)
	spec.Meta = map[string]string{"size": "small", "team": "a"}
	spec.ParameterizedJob = &api.ParameterizedJobConfig{Payload: payload, MetaRequired: []string{"file"}, MetaOptional: []string{"size"}}
	return statetest.New(t).Register(spec)
}

func TestDispatchMakesAChild(t *testing.T) {
	parent := parameterized(t, "required")
	request := &api.JobDispatchRequest{
		Meta: map[string]string{"file": "", "size": "big"}, Payload: make([]byte, control.MaxPayloadBytes), IdPrefixTemplate: "shop", Priority: 70,
	}
	child, err := control.Dispatch(parent, request, "token", time.Unix(1234, 0), "0123456789")
	must.NoError(t, err)
	must.Eq(t, "work/dispatch-shop-1234-01234567", *child.ID)
	must.Eq(t, []any{*child.ID, "work", "token", 70, true}, []any{*child.Name, *child.ParentID, *child.DispatchIdempotencyToken, *child.Priority, child.Dispatched})
	must.Eq(t, map[string]string{"file": "", "size": "big", "team": "a"}, child.Meta)
	must.Len(t, control.MaxPayloadBytes, child.Payload)
	must.Eq(t, parent.SpecHash, model.Hash(parent.Spec))

	_, err = control.Dispatch(&model.Job{JobKey: statetest.Key(*child.ID), Spec: child}, request, "", time.Unix(1234, 0), "x")
	must.ErrorContains(t, err, "is not a parameterized job")
}

func TestDispatchRefusals(t *testing.T) {
	file := map[string]string{"file": "f"}
	for _, c := range []struct {
		payload string
		stopped bool
		request api.JobDispatchRequest
		want    string
	}{
		{"optional", true, api.JobDispatchRequest{Meta: file}, `"work" is stopped`},
		{"required", false, api.JobDispatchRequest{Meta: file}, "Payload is not provided"},
		{"forbidden", false, api.JobDispatchRequest{Meta: file, Payload: []byte("x")}, "Payload provided but forbidden"},
		{"optional", false, api.JobDispatchRequest{Meta: file, Payload: make([]byte, control.MaxPayloadBytes+1)}, "16385 > 16384"},
		{"optional", false, api.JobDispatchRequest{}, "required meta keys: [file]"},
		{"optional", false, api.JobDispatchRequest{Meta: map[string]string{"file": "f", "z": "", "team": ""}}, "unpermitted metadata keys: [team z]"},
		{"optional", false, api.JobDispatchRequest{Meta: map[string]string{"file": "a\x00"}}, "NUL byte"},
		{"optional", false, api.JobDispatchRequest{Meta: file, IdPrefixTemplate: "a b"}, "may not contain spaces"},
	} {
		parent := *parameterized(t, c.payload)
		parent.Stop = c.stopped
		_, err := control.Dispatch(&parent, &c.request, "", time.Unix(0, 0), "x")
		test.ErrorContains(t, err, c.want)
		test.Eq(t, model.Invalid, model.KindOf(err))
	}
}
