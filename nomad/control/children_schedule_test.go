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

func TestLaunchesMoveForwardThroughEveryKindOfClockChange(t *testing.T) {
	// Their clocks change at 02:00, at midnight in either direction, by half an hour and by two hours.
	for _, zone := range []string{"America/New_York", "Europe/Berlin", "America/Havana", "America/Santiago", "Asia/Beirut", "Australia/Lord_Howe", "Antarctica/Troll"} {
		location, err := time.LoadLocation(zone)
		must.NoError(t, err)
		change := time.Date(2026, 1, 1, 0, 0, 0, 0, location)
		for range 2 {
			_, change = change.ZoneBounds()
			for cron, longestGap := range map[string]time.Duration{
				"*/15 * * * *": 15 * time.Minute, "0 * * * *": 2 * time.Hour, "@daily": 49 * time.Hour,
				"30 0 * * *": 49 * time.Hour, "30 1 * * *": 49 * time.Hour, "15 2 * * *": 49 * time.Hour, "45 23 * * *": 49 * time.Hour,
			} {
				periodic := &model.Periodic{Enabled: true, Crons: []string{cron}, TimeZone: zone}
				for now := change.Add(-3 * time.Hour); now.Before(change.Add(3 * time.Hour)); now = now.Add(5 * time.Minute) {
					due, next := control.Launches(periodic, now, now)
					if !due.IsZero() || !next.After(now) || next.Sub(now) > longestGap {
						t.Errorf("%q in %s at %s: due %s, next %s", cron, zone, now, due, next)
						break
					}
				}
			}
		}
	}
}

func TestOddDatesInACronExpression(t *testing.T) {
	w := statetest.New(t)
	for cron, want := range map[string]time.Time{
		"0 0 01 03 *":        time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
		"00 09 * 08-09 *":    time.Date(2026, 8, 1, 9, 0, 0, 0, time.UTC),
		"0 0 29 2 *":         time.Date(2028, 2, 29, 0, 0, 0, 0, time.UTC),
		"0 0 30 2 *":         {},
		"* * * 31 4,6,9 * *": {},
	} {
		spec := statetest.Spec("job", api.JobTypeBatch, 1)
		spec.Periodic = &api.PeriodicConfig{Specs: []string{cron}}
		due, next := control.Launches(w.Register(spec).Periodic(), w.Now, w.Now)
		test.True(t, due.IsZero() && next.Equal(want), test.Sprint(cron, ": ", next))
	}
}
