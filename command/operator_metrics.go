package command

import "strings"

var _ = register[operatorMetrics](&command{
	name:     "operator metrics",
	synopsis: "Print an agent's metrics",
	help:     "Each agent has its own. Those of the cluster as a whole are on the leader.",
})

type operatorMetrics struct {
	data   dataFlags
	format string
	pretty bool
}

func (o *operatorMetrics) flags(f *flagSet) {
	f.string(&o.format, "format=<format>", "json, which is the default, or prometheus.")
	f.bool(&o.pretty, "pretty", "Indent the JSON.")
	o.data.flags(f)
}

func (o *operatorMetrics) run(c *call, _ []string) error {
	query := c.query("")
	query.Params = map[string]string{"format": o.format}
	if o.pretty {
		query.Params["pretty"] = "true"
	}
	if o.data.wanted() {
		if o.format == "prometheus" {
			return failf("-json and -t do not go with -format=prometheus")
		}
		summary, _, err := c.client.Operator().MetricsSummary(query)
		if err != nil {
			return failf("Error querying metrics: %w", err)
		}
		return o.data.print(c, summary)
	}
	text, err := c.client.Operator().Metrics(query)
	if err != nil {
		return failf("Error getting metrics: %w", err)
	}
	c.println(strings.TrimSuffix(string(text), "\n"))
	return nil
}
