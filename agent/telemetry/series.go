package telemetry

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/agent/config"
)

// A kind is the type of a series, as Prometheus calls it.
type kind string

const (
	gauge   kind = "gauge"
	counter kind = "counter"
	summary kind = "summary"
)

type label struct{ name, value string }

// labels keep their order, on which a name in statsd depends.
type labels []label

// with returns a copy with one more label, unless that name is already there.
func (l labels) with(name, value string) labels {
	if l.has(name) {
		return l
	}
	return append(slices.Clip(l), label{name, value})
}

// series is one metric with one set of labels, at one moment.
type series struct {
	// name has dots, as in "nomad.client.uptime".
	name   string
	kind   kind
	labels labels
	// value is a gauge's reading, or else the sum of all that was ever counted or timed.
	value float64
	// inherited marks a counter that began before the agent did.
	inherited bool
	// recent covers the last full interval of a counter or a summary.
	recent aggregate
	// count and latest are for summaries: how many samples there ever were, and the newest, sorted.
	count  uint64
	latest []float64
}

func seriesKey(name string, l labels) string {
	var id strings.Builder
	id.WriteString(name)
	for _, each := range l {
		id.WriteByte(0)
		id.WriteString(each.name)
		id.WriteByte(0)
		id.WriteString(each.value)
	}
	return id.String()
}

// aggregate describes the samples of one interval.
type aggregate struct {
	count                  int
	sum, squares, min, max float64
}

func (a *aggregate) add(sample float64) {
	if a.count == 0 {
		a.min, a.max = sample, sample
	}
	a.count++
	a.sum, a.squares = a.sum+sample, a.squares+sample*sample
	a.min, a.max = min(a.min, sample), max(a.max, sample)
}

func (a aggregate) mean() float64 { return a.sum / float64(a.count) }

func (a aggregate) deviation() float64 {
	if a.count < 2 {
		return 0
	}
	return math.Sqrt(max(0, a.squares-a.sum*a.mean()) / float64(a.count-1))
}

// Reading is all of an agent's metrics at one moment. It does not change once it is made.
type Reading struct {
	config *config.Telemetry
	// host is the value of the label of that name, or empty.
	host   string
	at     time.Time
	series []series
	// process is what only Prometheus gets, and no filter applies to.
	process []series
}

// interval returns the bounds of the last full interval.
func (r *Reading) interval() (from, to time.Time) {
	to = r.at.Truncate(r.config.InMemoryInterval)
	return to.Add(-r.config.InMemoryInterval), to
}

func (r *Reading) add(s series) {
	if s.name = "nomad." + s.name; !r.allows(s.name) || math.IsNaN(s.value) || math.IsInf(s.value, 0) {
		return
	}
	if r.host != "" {
		s.labels = s.labels.with("host", r.host)
	}
	r.series = append(r.series, s)
}

func addGauge[T int | int64 | uint32 | uint64 | float64](r *Reading, name string, value T, l labels) {
	r.add(series{name: name, kind: gauge, value: float64(value), labels: l})
}

// allows follows the longest rule that matches. Of two that are equally long, the one that blocks wins.
func (r *Reading) allows(name string) bool {
	allowed, longest := r.config.FilterDefault, 0
	for _, rule := range r.config.PrefixFilter {
		if strings.HasPrefix(name, rule[1:]) && (len(rule) > longest || len(rule) == longest && rule[0] == '-') {
			allowed, longest = rule[0] == '+', len(rule)
		}
	}
	return allowed
}

// finish puts the series of a family side by side, and keeps the first of any
// that repeat, as those of a disk with two mounts do.
func (r *Reading) finish() {
	order := func(a, b series) int {
		if byName := cmp.Compare(a.name, b.name); byName != 0 {
			return byName
		}
		return slices.CompareFunc(a.labels, b.labels, func(a, b label) int {
			return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.value, b.value))
		})
	}
	slices.SortStableFunc(r.series, order)
	r.series = slices.CompactFunc(r.series, func(a, b series) bool { return order(a, b) == 0 })
}
