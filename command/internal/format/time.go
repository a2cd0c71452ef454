package format

import (
	"time"
)

// Now prints the current time.
func Now() string { return Time(time.Now()) }

// TimeOrNA is Time, with "N/A" for a time that is unset.
func TimeOrNA(t time.Time) string {
	if text := Time(t); text != "" {
		return text
	}
	return "N/A"
}

// Timestamp is Time for the API's nanosecond times.
func Timestamp(unixNano int64) string { return Time(time.Unix(0, unixNano)) }

// Age tells how long ago one of the API's nanosecond times was.
func Age(unixNano int64) string { return Relative(time.Unix(0, unixNano), time.Now()) }
