package format

import (
	"fmt"
	"math"
	"time"
)

// Time prints a moment in the local zone, and nothing for one that is unset.
func Time(t time.Time) string {
	if t.Unix() <= 0 {
		return ""
	}
	return t.Local().Format(time.RFC3339)
}

// Relative tells how far t is from now in its two largest units, as in
// "1m5s ago" and "2d3h from now". It prints nothing for a moment that is unset.
func Relative(t, now time.Time) string {
	if t.Unix() <= 0 {
		return ""
	}
	const day = 24 * time.Hour
	units := []struct {
		size time.Duration
		name string
	}{{365 * day, "y"}, {30 * day, "mo"}, {day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}}

	left := now.Round(time.Second).Sub(t.Round(time.Second))
	if left == 0 {
		return "0s ago"
	}
	direction := " ago"
	if left < 0 {
		direction = " from now"
	}
	left = left.Abs()
	text, shown := "", 0
	for _, unit := range units {
		if n := int64(left / unit.size); n > 0 && shown < 2 {
			text += fmt.Sprint(n) + unit.name
			left %= unit.size
			shown++
		}
	}
	return text + direction
}

// Bytes prints a size in binary units: "868 KiB", "1.7 MiB".
func Bytes(n uint64) string {
	size, unit := float64(n), 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	name := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}[unit]
	if size = math.Round(size*10) / 10; size < 10 && unit > 0 {
		return fmt.Sprintf("%.1f %s", size, name)
	}
	return fmt.Sprintf("%.0f %s", size, name)
}

// Megabytes is Bytes for the API's sizes, which count MiB.
func Megabytes(n int64) string { return Bytes(uint64(max(n, 0)) << 20) }

// Count prints a number with its noun: "1 allocation", "2 allocations".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
