package config

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Telemetry configures metrics.
type Telemetry struct {
	// CollectionInterval is how long collected metrics are cached, and how often they are pushed.
	CollectionInterval time.Duration
	// InMemoryInterval is the window that counters and timings cover in the JSON format.
	InMemoryInterval time.Duration

	Prometheus      bool
	StatsdAddress   string
	StatsiteAddress string
	DatadogAddress  string
	DatadogTags     []string

	PublishAllocations bool
	PublishNode        bool
	DisableHostname    bool
	UseNodeName        bool
	// IncludeAllocMeta turns a task's meta into labels: the AllowedMetaKeys, or all if that is empty.
	IncludeAllocMeta           bool
	AllowedMetaKeys            []string
	DisableDispatchedSummaries bool

	PrefixFilter  []string // each starts with + or -
	FilterDefault bool
}

func (t *Telemetry) section(dev bool) section.Section {
	*t = Telemetry{
		CollectionInterval: time.Second, InMemoryInterval: 10 * time.Second, FilterDefault: true,
		Prometheus: dev, PublishAllocations: dev, PublishNode: dev, IncludeAllocMeta: dev,
	}
	return section.Section{
		Root: schema.Keys{"telemetry": schema.Block(schema.Keys{
			"collection_interval":           schema.Override(&t.CollectionInterval, schema.DurationAtLeast(time.Millisecond)),
			"in_memory_collection_interval": schema.Override(&t.InMemoryInterval, schema.DurationAtLeast(time.Millisecond)),

			"prometheus_metrics": schema.NonZero(&t.Prometheus, schema.Bool),
			"statsd_address":     schema.NonZero(&t.StatsdAddress, sinkAddress),
			"statsite_address":   schema.NonZero(&t.StatsiteAddress, sinkAddress),
			"datadog_address":    schema.NonZero(&t.DatadogAddress, datadogAddress),
			"datadog_tags":       schema.Replace(&t.DatadogTags, schema.Line),

			"publish_allocation_metrics":             schema.NonZero(&t.PublishAllocations, schema.Bool),
			"publish_node_metrics":                   schema.NonZero(&t.PublishNode, schema.Bool),
			"disable_hostname":                       schema.NonZero(&t.DisableHostname, schema.Bool),
			"use_node_name":                          schema.NonZero(&t.UseNodeName, schema.Bool),
			"include_alloc_metadata_in_metrics":      schema.NonZero(&t.IncludeAllocMeta, schema.Bool),
			"allowed_metadata_keys_in_metrics":       schema.Replace(&t.AllowedMetaKeys, schema.Line),
			"disable_dispatched_job_summary_metrics": schema.NonZero(&t.DisableDispatchedSummaries, schema.Bool),

			"prefix_filter":  schema.Replace(&t.PrefixFilter, prefixRule),
			"filter_default": schema.Override(&t.FilterDefault, schema.Bool),

			// Drover has none of the metrics that these turn off.
			"disable_allocation_hook_metrics":   schema.Checked(schema.Bool),
			"disable_quota_utilization_metrics": schema.Checked(schema.Bool),
			"disable_rpc_rate_metrics_labels":   schema.Checked(schema.Bool),
		}.With(section.NoEffectKeys(`
			in_memory_retention_period
			circonus_api_app circonus_api_token circonus_api_url circonus_broker_id
			circonus_broker_select_tag circonus_check_display_name
			circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id
			circonus_check_search_tag circonus_check_tags circonus_submission_interval
			circonus_submission_url`)))},
	}
}

func sinkAddress(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	if _, number, err := net.SplitHostPort(s); err == nil {
		if n, err := schema.Port(number); err == nil && n > 0 {
			return schema.Line(s)
		}
	}
	return "", fmt.Errorf("must be HOST:PORT, not %s", schema.Quote(s))
}

func datadogAddress(s string) (string, error) {
	if strings.HasPrefix(s, "unix:///") {
		return schema.Line(s)
	}
	return sinkAddress(s)
}

func prefixRule(s string) (string, error) {
	if s != "" && s[0] != '+' && s[0] != '-' {
		return "", fmt.Errorf("%s must start with + to allow a prefix, or - to block it", schema.Quote(s))
	} else if s == "" {
		return "", schema.ErrBlank
	}
	return s, nil
}

func (t *Telemetry) public() Public {
	return Public{
		"CollectionInterval":                 t.CollectionInterval.String(),
		"InMemoryCollectionInterval":         t.InMemoryInterval.String(),
		"PrometheusMetrics":                  t.Prometheus,
		"StatsdAddr":                         t.StatsdAddress,
		"StatsiteAddr":                       t.StatsiteAddress,
		"DataDogAddr":                        t.DatadogAddress,
		"DataDogTags":                        t.DatadogTags,
		"PublishAllocationMetrics":           t.PublishAllocations,
		"PublishNodeMetrics":                 t.PublishNode,
		"DisableHostname":                    t.DisableHostname,
		"UseNodeName":                        t.UseNodeName,
		"IncludeAllocMetadataInMetrics":      t.IncludeAllocMeta,
		"AllowedMetadataKeysInMetrics":       t.AllowedMetaKeys,
		"DisableDispatchedJobSummaryMetrics": t.DisableDispatchedSummaries,
		"PrefixFilter":                       t.PrefixFilter,
		"FilterDefault":                      t.FilterDefault,
	}
}
