package format

import (
	"time"
)

func Now() string { return Time(time.Now()) }

func TimeOrNA(t time.Time) string {
	if text := Time(t); text != "" {
		return text
	}
	return "N/A"
}

func Timestamp(unixNano int64) string { return Time(time.Unix(0, unixNano)) }

func Age(unixNano int64) string { return Relative(time.Unix(0, unixNano), time.Now()) }
