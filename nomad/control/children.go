package control

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/measure"
	"github.com/drover/drover/model"
)

// MaxPayloadBytes is the largest payload of a dispatched job.
const MaxPayloadBytes = 16 << 10

const (
	maxDispatchMetaBytes = 1 << 20
	maxDispatchIDBytes   = 512 // of an ID prefix, and of an idempotency token
)

// Launches returns the latest launch after since that is due at now, and the
// first one after now. Either is zero if there is none. However many launches
// were missed while there was no leader, only the latest is due.
func Launches(periodic *model.Periodic, since, now time.Time) (due, next time.Time) {
	location, err := time.LoadLocation(periodic.TimeZone)
	if err != nil || !periodic.Enabled {
		return time.Time{}, time.Time{}
	}
	after := func(t time.Time) time.Time { return nextLaunch(periodic, t.In(location)) }
	isDue := func(t time.Time) bool { return !t.IsZero() && !t.After(now) }
	if next = after(since); !isDue(next) {
		return time.Time{}, next
	}
	// Look back from now in widening steps, not through every missed launch.
	for back := time.Second; now.Add(-back).After(since); back *= 2 {
		if recent := after(now.Add(-back)); isDue(recent) {
			next = recent
			break
		}
	}
	for isDue(next) {
		due, next = next, after(next)
	}
	return due, next
}

// nextLaunch evaluates each cron expression separately. Given several, the api
// module lets one that will never fire again hide the others.
func nextLaunch(periodic *model.Periodic, after time.Time) (first time.Time) {
	for _, spec := range periodic.Crons {
		one := api.PeriodicConfig{SpecType: new(api.PeriodicSpecCron), Spec: &spec}
		// Admission has checked the expressions.
		launch, _ := one.Next(after)
		first = Earliest(first, launch)
	}
	return first
}

// PeriodicChild returns the job that a periodic job launches at a time.
func PeriodicChild(parent *model.Job, at time.Time) *api.Job {
	child := parent.ChildSpec(fmt.Sprintf("%s%d", api.JobPeriodicLaunchSuffix, at.Unix()))
	child.Periodic = nil
	return child
}

// Dispatch returns the job that a request launches from a parameterized job.
// Token is the request's idempotency token, and id makes the job's ID unique.
func Dispatch(parent *model.Job, request *api.JobDispatchRequest, token string, now time.Time, id string) (*api.Job, error) {
	if err := checkDispatch(parent, request); err != nil {
		return nil, err
	}
	if n := max(len(request.IdPrefixTemplate), len(token)); n > maxDispatchIDBytes {
		return nil, model.Invalid.Errorf("the ID prefix or idempotency token has %d bytes; the limit is %d", n, maxDispatchIDBytes)
	}
	suffix := api.JobDispatchLaunchSuffix
	if request.IdPrefixTemplate != "" {
		suffix += request.IdPrefixTemplate + "-"
	}
	child := parent.ChildSpec(fmt.Sprintf("%s%d-%s", suffix, now.Unix(), model.ShortID(id)))
	child.Dispatched, child.Payload = true, request.Payload
	if token != "" {
		child.DispatchIdempotencyToken = &token
	}
	if request.Priority != 0 {
		child.Priority = &request.Priority
	}
	if child.Meta == nil && len(request.Meta) > 0 {
		child.Meta = map[string]string{}
	}
	maps.Copy(child.Meta, request.Meta)
	return child, nil
}

func checkDispatch(parent *model.Job, request *api.JobDispatchRequest) error {
	accepts := parent.Parameters()
	switch {
	case !parent.IsParameterized():
		return model.Invalid.Errorf("Specified job %q is not a parameterized job", parent.ID)
	case parent.Stop:
		return model.Invalid.Errorf("Specified job %q is stopped", parent.ID)
	case accepts.Payload == "required" && len(request.Payload) == 0:
		return model.Invalid.Errorf("Payload is not provided but required by parameterized job")
	case accepts.Payload == "forbidden" && len(request.Payload) > 0:
		return model.Invalid.Errorf("Payload provided but forbidden by parameterized job")
	case len(request.Payload) > MaxPayloadBytes:
		return model.Invalid.Errorf("Payload exceeds maximum size; %d > %d", len(request.Payload), MaxPayloadBytes)
	case measure.Text(request.Meta) > maxDispatchMetaBytes:
		return model.Invalid.Errorf("the meta keys and values are larger than the limit of %d MiB", maxDispatchMetaBytes>>20)
	case strings.ContainsFunc(request.IdPrefixTemplate, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return model.Invalid.Errorf("the ID prefix %q may not contain spaces or control characters", request.IdPrefixTemplate)
	}

	var unpermitted, missing []string
	permitted := slices.Sorted(slices.Values(slices.Concat(accepts.MetaRequired, accepts.MetaOptional)))
	for _, key := range slices.Sorted(maps.Keys(request.Meta)) {
		if _, found := slices.BinarySearch(permitted, key); !found {
			unpermitted = append(unpermitted, key)
		}
		if strings.ContainsRune(request.Meta[key], 0) {
			return model.Invalid.Errorf("the value of meta key %q contains a NUL byte", key)
		}
	}
	for _, key := range accepts.MetaRequired {
		if _, given := request.Meta[key]; !given {
			missing = append(missing, key)
		}
	}
	if len(unpermitted) > 0 {
		return model.Invalid.Errorf("Dispatch request included unpermitted metadata keys: %v", unpermitted)
	}
	if len(missing) > 0 {
		return model.Invalid.Errorf("Dispatch did not provide required meta keys: %v", missing)
	}
	return nil
}
