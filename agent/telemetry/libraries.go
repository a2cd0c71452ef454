package telemetry

import (
	"slices"
	"strings"
	"sync"
	"time"

	metrics "github.com/hashicorp/go-metrics/compat"
)

const (
	// keptSamples and sampleLife bound what quantiles are taken from. A gauge that is not set again goes after sampleLife, too.
	keptSamples = 256
	sampleLife  = time.Minute
	// maxRecorded is far above the few dozen series that there are for each peer.
	maxRecorded = 4096
)

// libraries records the metrics of raft and serf. It is global because go-metrics' registry is.
var (
	libraries     recorder
	librariesOnce sync.Once
)

// RecordLibraries starts recording the counters and timings that raft and serf emit. Only the first call has an effect.
func RecordLibraries(interval time.Duration) {
	librariesOnce.Do(func() {
		libraries.interval = interval
		// It has no way to fail.
		_, _ = metrics.NewGlobal(&metrics.Config{FilterDefault: true, TimerGranularity: time.Millisecond}, &libraries)
	})
}

// recorder is a metrics.MetricSink.
type recorder struct {
	interval time.Duration

	mu      sync.Mutex
	records map[string]*record
}

type record struct {
	series
	updated time.Time
	// current is the interval that updated lies in, and previous the one just before.
	current, previous aggregate
	samples           []sample
}

type sample struct {
	value float64
	at    time.Time
}

func (c *recorder) observe(now time.Time, k kind, key []string, value float64, given []metrics.Label) {
	name, l := strings.Join(key, "."), labels(nil)
	for _, each := range given {
		l = l.with(each.Name, each.Value)
	}
	id := seriesKey(name, l)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.records == nil {
		c.records = map[string]*record{}
	}
	r := c.records[id]
	if r == nil {
		if len(c.records) >= maxRecorded {
			return
		}
		r = &record{series: series{name: name, kind: k, labels: l}}
		c.records[id] = r
	}
	r.current, r.previous = r.intervalsAt(now, c.interval)
	r.current.add(value)
	r.updated = now
	switch {
	case k == gauge:
		r.value = 0
	case k == summary && len(r.samples) < keptSamples:
		r.samples = append(r.samples, sample{value, now})
	case k == summary:
		r.samples[r.count%keptSamples] = sample{value, now}
	}
	r.value += value
	r.count++
}

func (r *record) intervalsAt(now time.Time, interval time.Duration) (current, previous aggregate) {
	switch passed := now.Truncate(interval).Sub(r.updated.Truncate(interval)); {
	case passed <= 0:
		return r.current, r.previous
	case passed == interval:
		return aggregate{}, r.current
	}
	return aggregate{}, aggregate{}
}

func (c *recorder) report(to *Reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.records {
		if r.kind == gauge && to.at.Sub(r.updated) > sampleLife {
			continue
		}
		s := r.series
		_, s.recent = r.intervalsAt(to.at, c.interval)
		for _, each := range r.samples {
			if to.at.Sub(each.at) <= sampleLife {
				s.latest = append(s.latest, each.value)
			}
		}
		slices.Sort(s.latest)
		to.add(s)
	}
}

func (c *recorder) SetGaugeWithLabels(key []string, value float32, l []metrics.Label) {
	c.observe(time.Now(), gauge, key, float64(value), l)
}

func (c *recorder) IncrCounterWithLabels(key []string, value float32, l []metrics.Label) {
	c.observe(time.Now(), counter, key, float64(value), l)
}

func (c *recorder) AddSampleWithLabels(key []string, value float32, l []metrics.Label) {
	c.observe(time.Now(), summary, key, float64(value), l)
}

func (c *recorder) SetGauge(key []string, value float32)    { c.SetGaugeWithLabels(key, value, nil) }
func (c *recorder) EmitKey(key []string, value float32)     { c.SetGaugeWithLabels(key, value, nil) }
func (c *recorder) IncrCounter(key []string, value float32) { c.IncrCounterWithLabels(key, value, nil) }
func (c *recorder) AddSample(key []string, value float32)   { c.AddSampleWithLabels(key, value, nil) }
