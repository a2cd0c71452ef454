package logsink

import (
	"maps"
	"slices"
)

// facilities has the numbers of RFC 5424. Unlike log/syslog's, they exist on Windows, where the CLI checks configuration too.
var facilities = map[string]int{
	"KERN": 0, "USER": 1, "MAIL": 2, "DAEMON": 3, "AUTH": 4, "SYSLOG": 5, "LPR": 6, "NEWS": 7,
	"UUCP": 8, "CRON": 9, "AUTHPRIV": 10, "FTP": 11,
	"LOCAL0": 16, "LOCAL1": 17, "LOCAL2": 18, "LOCAL3": 19, "LOCAL4": 20, "LOCAL5": 21, "LOCAL6": 22, "LOCAL7": 23,
}

// Facilities lists the names that OpenSyslog takes.
func Facilities() []string { return slices.Sorted(maps.Keys(facilities)) }
