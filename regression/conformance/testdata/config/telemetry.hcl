# Drover warns of: circonus_api_token
telemetry {
  prometheus_metrics         = true
  publish_allocation_metrics = true
  publish_node_metrics       = true
  disable_hostname           = true
  use_node_name              = true
  collection_interval        = "5s"
  datadog_address            = "127.0.0.1:8125"
  datadog_tags               = ["site:home"]
  statsd_address             = "127.0.0.1:8125"
  circonus_api_token         = "unused"
}
