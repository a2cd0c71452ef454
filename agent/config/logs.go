package config

import (
	"math"
	"strings"
	"time"

	"github.com/drover/drover/agent/logsink"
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

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Logs = Logs{RotateDuration: 24 * time.Hour, SyslogFacility: "LOCAL0"}
	},
	root: func(l *loader) keys {
		logs := &l.config.Logs
		return keys{
			"log_file":             setting(&logs.File, line),
			"log_rotate_bytes":     setting(&logs.RotateBytes, between(0, math.MaxInt)),
			"log_rotate_duration":  override(&logs.RotateDuration, duration),
			"log_rotate_max_files": setting(&logs.RotateMaxFiles, count),
			"enable_syslog":        setting(&logs.Syslog, boolean),
			"syslog_facility":      setting(&logs.SyslogFacility, syslogFacility),
			"enable_debug":         setting(&l.config.EnableDebug, boolean),
		}
	},
})

func syslogFacility(s string) (string, error) {
	return oneOf(logsink.Facilities()...)(strings.ToUpper(s))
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
