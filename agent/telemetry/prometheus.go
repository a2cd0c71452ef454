package telemetry

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// PrometheusType is the media type of Prometheus' text format.
const PrometheusType = "text/plain; version=0.0.4; charset=utf-8"

var escapeValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Prometheus writes the reading in the text format.
func (r *Reading) Prometheus() (text []byte) {
	// Names that differ only in punctuation, as those of raft's peers can, are one family here.
	var families []string
	members, plain := map[string][]*series{}, map[string]string{}
	for _, list := range [][]series{r.process, r.series} {
		for i := range list {
			s := &list[i]
			if plain[s.name] == "" {
				plain[s.name] = prometheusName(s.name)
			}
			family := plain[s.name]
			if members[family] == nil {
				families = append(families, family)
			} else if members[family][0].name != s.name {
				continue
			}
			members[family] = append(members[family], s)
		}
	}
	for _, family := range families {
		text = fmt.Appendf(text, "# TYPE %s %s\n", family, members[family][0].kind)
		for _, s := range members[family] {
			text = s.appendTo(text, family)
		}
	}
	return text
}

func (s *series) appendTo(text []byte, family string) []byte {
	if s.kind != summary {
		return appendLine(text, family, s.labels, s.value)
	}
	for _, q := range []float64{0.5, 0.9, 0.99} {
		value := math.NaN()
		if len(s.latest) > 0 {
			value = s.latest[int(math.Ceil(q*float64(len(s.latest))))-1]
		}
		text = appendLine(text, family, s.labels.with("quantile", fmt.Sprint(q)), value)
	}
	text = appendLine(text, family+"_sum", s.labels, s.value)
	return appendLine(text, family+"_count", s.labels, float64(s.count))
}

func appendLine(text []byte, name string, l labels, value float64) []byte {
	text = append(text, name...)
	separator := byte('{')
	for _, each := range l {
		text = append(append(text, separator), each.name...)
		text = append(append(text, `="`...), escapeValue.Replace(strings.ToValidUTF8(each.value, "\uFFFD"))...)
		text, separator = append(text, '"'), ','
	}
	if len(l) > 0 {
		text = append(text, '}')
	}
	return append(strconv.AppendFloat(append(text, ' '), value, 'g', -1, 64), '\n')
}

// prometheusName makes a name that every Prometheus takes, for a family or a label.
func prometheusName(name string) string {
	name = strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' {
			return c
		}
		return '_'
	}, name)
	// Prometheus keeps names that start with two underscores for itself.
	if name == "" || name[0] <= '9' || strings.HasPrefix(name, "__") {
		return "_" + strings.TrimLeft(name, "_")
	}
	return name
}
