package admit

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A time zone must be known also on a machine that has no zone files.

	"github.com/hashicorp/cronexpr"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

func checkPeriodic(at diag.Scope, job *api.Job) {
	periodic := job.Periodic
	if *periodic.Spec != "" {
		at.Warn("cron", "is deprecated; use crons")
	}
	if !*periodic.Enabled {
		return
	}
	if !runsToCompletion(*job.Type) {
		refuseForType(at, "", *job.Type)
	}
	at.OneOf("SpecType", *periodic.SpecType, api.PeriodicSpecCron)
	if _, err := periodic.GetLocation(); err != nil {
		at.Refuse("time_zone", "%s is not a known time zone", diag.Quote(*periodic.TimeZone))
	}
	if (*periodic.Spec == "") == (len(periodic.Specs) == 0) {
		at.Refuse("", "needs exactly one of cron and crons")
	}
	if *periodic.Spec != "" {
		checkCron(at, "cron", *periodic.Spec)
	}
	if len(periodic.Specs) > maxCrons {
		at.Refuse("crons", "has %d entries; the limit is %d", len(periodic.Specs), maxCrons)
		return
	}
	for _, spec := range periodic.Specs {
		checkCron(at, "crons", spec)
	}
}

func checkCron(at diag.Scope, field, spec string) {
	first, err := firstLaunch(spec)
	if err != nil {
		at.Refuse(field, "%s is not a cron expression: %.200s", diag.Quote(spec), err.Error())
	} else if first.IsZero() {
		at.Warn(field, "%s matches no date, so it never launches the job", diag.Quote(spec))
	}
}

// firstLaunch evaluates the expression, because the library parses some that it then panics on.
func firstLaunch(spec string) (first time.Time, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("one of its fields matches nothing")
		}
	}()
	expression, err := cronexpr.Parse(spec)
	if err != nil {
		return first, err
	}
	if err := checkClockRanges(spec); err != nil {
		return first, err
	}
	return expression.Next(time.Unix(0, 0).UTC()), nil
}

// checkClockRanges finds a range of seconds, minutes or hours that runs backwards. The library reads it as empty,
// and may then search every minute up to the year 2099 for a match.
func checkClockRanges(spec string) error {
	const fieldsWithSeconds = 7
	fields, clockFields := strings.Fields(spec), 2
	if len(fields) >= fieldsWithSeconds {
		clockFields++
	}
	for _, field := range fields[:min(clockFields, len(fields))] {
		for item := range strings.SplitSeq(field, ",") {
			var from, to int
			if _, err := fmt.Sscanf(item, "%d-%d", &from, &to); err == nil && from > to {
				return fmt.Errorf("the range %s runs backwards", item)
			}
		}
	}
	return nil
}
