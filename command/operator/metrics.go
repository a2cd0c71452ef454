package operator

import (
	"strings"

	"github.com/drover/drover/command/internal/cli"
)

var operatorMetricsCommand = &cli.Command{
	Name:     "operator metrics",
	Synopsis: "Print an agent's metrics",
	Help:     "Each agent has its own. Those of the cluster as a whole are on the leader.",
	New:      func() cli.Runner { return new(operatorMetrics) },
}

type operatorMetrics struct {
	data   cli.DataFlags
	format string
	pretty bool
}

func (o *operatorMetrics) Flags(f *cli.FlagSet) {
	f.String(&o.format, "format=<format>", "json, which is the default, or prometheus.")
	f.Bool(&o.pretty, "pretty", "Indent the JSON.")
	o.data.Flags(f)
}

func (o *operatorMetrics) Run(c *cli.Call, _ []string) error {
	query := c.Query("")
	query.Params = map[string]string{"format": o.format}
	if o.pretty {
		query.Params["pretty"] = "true"
	}
	if o.data.Wanted() {
		if o.format == "prometheus" {
			return cli.Failf("-json and -t do not go with -format=prometheus")
		}
		summary, _, err := c.Client.Operator().MetricsSummary(query)
		if err != nil {
			return cli.Failf("Error querying metrics: %w", err)
		}
		return o.data.Print(c, summary)
	}
	text, err := c.Client.Operator().Metrics(query)
	if err != nil {
		return cli.Failf("Error getting metrics: %w", err)
	}
	c.Println(strings.TrimSuffix(string(text), "\n"))
	return nil
}
