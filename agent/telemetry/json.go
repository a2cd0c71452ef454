package telemetry

// Summary is the JSON of /v1/metrics. Unlike api.MetricsSummary, it does not round a gauge to seven digits.
type Summary struct {
	Timestamp string
	Gauges    []gaugeValue
	Counters  []sampledValue
	Samples   []sampledValue
	// Upstream has these two lists, and leaves them empty.
	Points, PrecisionGauges []gaugeValue
}

type gaugeValue struct {
	Name   string
	Value  float64
	Labels map[string]string
}

type sampledValue struct {
	Name                              string
	Count                             int
	Rate, Sum, Min, Max, Mean, Stddev float64
	Labels                            map[string]string
}

// Summary has every gauge, and the counters and timings that moved in the last full interval.
func (r *Reading) Summary() *Summary {
	from, _ := r.interval()
	out := &Summary{
		Timestamp: from.UTC().String(),
		Gauges:    []gaugeValue{}, Counters: []sampledValue{}, Samples: []sampledValue{}, Points: []gaugeValue{}, PrecisionGauges: []gaugeValue{},
	}
	for _, s := range r.series {
		named := make(map[string]string, len(s.labels))
		for _, each := range s.labels {
			named[each.name] = each.value
		}
		if s.kind == gauge {
			out.Gauges = append(out.Gauges, gaugeValue{s.name, s.value, named})
			continue
		}
		list := &out.Counters
		if s.kind == summary {
			list = &out.Samples
		}
		if a := s.recent; a.count > 0 {
			*list = append(*list, sampledValue{
				Name: s.name, Labels: named, Count: a.count, Rate: a.sum / r.config.InMemoryInterval.Seconds(),
				Sum: a.sum, Min: a.min, Max: a.max, Mean: a.mean(), Stddev: a.deviation(),
			})
		}
	}
	return out
}
