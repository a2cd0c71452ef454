package telemetry

import "slices"

// Visibility says in which namespaces a caller may learn the names of jobs and groups, and in which those of tasks.
type Visibility struct {
	Jobs, Tasks func(namespace string) bool
}

// VisibleTo returns a reading in which the series that the caller may not tell apart
// are added up, family by family, into one that has no label but the host.
func (r *Reading) VisibleTo(v Visibility) *Reading {
	out := *r
	out.series = nil
	sums := map[string]int{}
	for _, s := range r.series {
		if v.shows(s.labels) {
			out.series = append(out.series, s)
			continue
		}
		if i, found := sums[s.name]; found {
			out.series[i].value += s.value
			out.series[i].recent.merge(s.recent)
			continue
		}
		if s.labels = nil; r.host != "" {
			s.labels = labels{{"host", r.host}}
		}
		sums[s.name], out.series = len(out.series), append(out.series, s)
	}
	return &out
}

func (v Visibility) shows(l labels) bool {
	switch {
	case !l.has("job"):
		return true
	case l.has("task"):
		return v.Tasks(l.get("namespace"))
	}
	return v.Jobs(l.get("namespace"))
}

func (l labels) has(name string) bool {
	return slices.ContainsFunc(l, func(each label) bool { return each.name == name })
}

func (l labels) get(name string) string {
	for _, each := range l {
		if each.name == name {
			return each.value
		}
	}
	return ""
}

func (a *aggregate) merge(b aggregate) {
	switch {
	case a.count == 0:
		*a = b
	case b.count > 0:
		*a = aggregate{a.count + b.count, a.sum + b.sum, a.squares + b.squares, min(a.min, b.min), max(a.max, b.max)}
	}
}
