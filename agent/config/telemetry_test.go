package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestMonitoringMistakesAreNamed(t *testing.T) {
	for src, want := range map[string]string{
		`syslog_facility = "local9"`:                   "syslog_facility: must be one of",
		`log_rotate_bytes = -1`:                        "log_rotate_bytes: must be a whole number",
		`log_rotate_duration = "daily"`:                "log_rotate_duration: must be a duration",
		`telemetry { prefix_filter = ["nomad.raft"] }`: `telemetry.prefix_filter: "nomad.raft" must start with +`,
		`telemetry { statsd_address = "localhost" }`:   "telemetry.statsd_address: must be HOST:PORT",
		`telemetry { collection_interval = "0s" }`:     "telemetry.collection_interval: must be at least",
	} {
		path := filepath.Join(t.TempDir(), "a.hcl")
		must.NoError(t, os.WriteFile(path, []byte(src), 0o600))
		_, _, err := FromArgs([]string{"-dev", "-config", path})
		test.ErrorContains(t, err, want)
	}
}
