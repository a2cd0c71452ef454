package config

import (
	"fmt"
	"net"
	"strings"
	"time"
)

// Telemetry configures metrics.
type Telemetry struct {
	// CollectionInterval is how long a reading is served again, and how often one is pushed.
	CollectionInterval time.Duration
	// InMemoryInterval is the time that counters and timings cover in JSON.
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
	// IncludeAllocMeta makes labels of a task's meta: of AllowedMetaKeys, or with none listed of all.
	IncludeAllocMeta           bool
	AllowedMetaKeys            []string
	DisableDispatchedSummaries bool

	PrefixFilter  []string // each starts with + or -
	FilterDefault bool
}

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Telemetry = Telemetry{
			CollectionInterval: time.Second, InMemoryInterval: 10 * time.Second, FilterDefault: true,
			Prometheus: c.Dev, PublishAllocations: c.Dev, PublishNode: c.Dev, IncludeAllocMeta: c.Dev,
		}
		c.EnableDebug = c.Dev
	},
	root: func(l *loader) keys {
		t := &l.config.Telemetry
		return keys{"telemetry": block(keys{
			"collection_interval":           override(&t.CollectionInterval, durationFrom(time.Millisecond)),
			"in_memory_collection_interval": override(&t.InMemoryInterval, durationFrom(time.Millisecond)),

			"prometheus_metrics": setting(&t.Prometheus, boolean),
			"statsd_address":     setting(&t.StatsdAddress, sinkAddress),
			"statsite_address":   setting(&t.StatsiteAddress, sinkAddress),
			"datadog_address":    setting(&t.DatadogAddress, datadogAddress),
			"datadog_tags":       replaced(&t.DatadogTags, line),

			"publish_allocation_metrics":             setting(&t.PublishAllocations, boolean),
			"publish_node_metrics":                   setting(&t.PublishNode, boolean),
			"disable_hostname":                       setting(&t.DisableHostname, boolean),
			"use_node_name":                          setting(&t.UseNodeName, boolean),
			"include_alloc_metadata_in_metrics":      setting(&t.IncludeAllocMeta, boolean),
			"allowed_metadata_keys_in_metrics":       replaced(&t.AllowedMetaKeys, line),
			"disable_dispatched_job_summary_metrics": setting(&t.DisableDispatchedSummaries, boolean),

			"prefix_filter":  replaced(&t.PrefixFilter, prefixRule),
			"filter_default": override(&t.FilterDefault, boolean),

			// Drover has none of the metrics that these turn off.
			"disable_allocation_hook_metrics":   checked(boolean),
			"disable_quota_utilization_metrics": checked(boolean),
			"disable_rpc_rate_metrics_labels":   checked(boolean),
		}.with(noEffectKeys(`
			in_memory_retention_period
			circonus_api_app circonus_api_token circonus_api_url circonus_broker_id
			circonus_broker_select_tag circonus_check_display_name
			circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id
			circonus_check_search_tag circonus_check_tags circonus_submission_interval
			circonus_submission_url`)))}
	},
})

func sinkAddress(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	if _, number, err := net.SplitHostPort(s); err == nil {
		if n, err := port(number); err == nil && n > 0 {
			return line(s)
		}
	}
	return "", fmt.Errorf("must be HOST:PORT, not %s", quote(s))
}

func datadogAddress(s string) (string, error) {
	if strings.HasPrefix(s, "unix:///") {
		return line(s)
	}
	return sinkAddress(s)
}

func prefixRule(s string) (string, error) {
	if s != "" && s[0] != '+' && s[0] != '-' {
		return "", fmt.Errorf("%s must start with + to allow a prefix, or - to block it", quote(s))
	} else if s == "" {
		return "", errBlank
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
