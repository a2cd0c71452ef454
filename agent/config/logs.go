package config

import (
	"math"
	"strings"
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/agent/logsink"
	"github.com/drover/drover/internal/schema"
)

// Logs says where the agent's log goes besides standard output.
type Logs struct {
	File           string // a file, or a folder for nomad.log; empty means none
	RotateBytes    int    // 0 means no limit
	RotateDuration time.Duration
	RotateMaxFiles int // 0 keeps all

	Syslog         bool
	SyslogFacility string // in capitals
}

func (logs *Logs) section() section.Section {
	*logs = Logs{RotateDuration: 24 * time.Hour, SyslogFacility: "LOCAL0"}
	return section.Section{
		Root: schema.Keys{
			"log_file":             schema.NonZero(&logs.File, schema.Line),
			"log_rotate_bytes":     schema.NonZero(&logs.RotateBytes, schema.Between(0, math.MaxInt)),
			"log_rotate_duration":  schema.Override(&logs.RotateDuration, schema.Duration),
			"log_rotate_max_files": schema.NonZero(&logs.RotateMaxFiles, schema.Count),
			"enable_syslog":        schema.NonZero(&logs.Syslog, schema.Bool),
			"syslog_facility":      schema.NonZero(&logs.SyslogFacility, syslogFacility),
		},
	}
}

func syslogFacility(s string) (string, error) {
	return schema.OneOf(logsink.Facilities()...)(strings.ToUpper(s))
}

// withMonitoring adds the settings of logs, metrics and profiles.
func (p Public) withMonitoring(c *Config) Public {
	p["LogFile"] = c.Logs.File
	p["LogRotateBytes"] = c.Logs.RotateBytes
	p["LogRotateDuration"] = c.Logs.RotateDuration.String()
	p["LogRotateMaxFiles"] = c.Logs.RotateMaxFiles
	p["EnableSyslog"] = c.Logs.Syslog
	p["SyslogFacility"] = c.Logs.SyslogFacility
	p["EnableDebug"] = c.EnableDebug
	p["Telemetry"] = c.Telemetry.public()
	return p
}
