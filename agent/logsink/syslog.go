//go:build unix

package logsink

import (
	"fmt"
	"log/syslog"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	// syslogBacklog is how many records wait for a daemon that is slow.
	syslogBacklog = 4096
	// syslogMaxBytes keeps a record within one datagram.
	syslogMaxBytes = 32 << 10
	syslogFlush    = 2 * time.Second
)

// Syslog sends records to a daemon, and never waits for it. It is not safe for concurrent use.
type Syslog struct {
	queue chan message
	done  chan struct{}
	// dropped counts the records since the last that found room in the queue.
	dropped int
}

type message struct {
	level         hclog.Level
	text          string
	droppedBefore int
}

// OpenSyslog connects to the datagram socket at path, or with "" to the machine's daemon.
func OpenSyslog(path, facility string) (*Syslog, error) {
	network := "unixgram"
	if path == "" {
		network = ""
	}
	daemon, err := syslog.Dial(network, path, syslog.Priority(facilities[facility]<<3)|syslog.LOG_NOTICE, "nomad")
	if err != nil {
		return nil, fmt.Errorf("no syslog daemon answers: %w", err)
	}
	s := &Syslog{queue: make(chan message, syslogBacklog), done: make(chan struct{})}
	go s.deliver(daemon)
	return s, nil
}

// Send queues one record as hclog has formatted it.
func (s *Syslog) Send(level hclog.Level, record []byte) {
	text := string(record[:min(len(record), syslogMaxBytes)])
	// Syslog has its own time and level.
	if _, rest, found := strings.Cut(text, "] "); found && text[0] != '{' {
		text = strings.TrimLeft(rest, " ")
	}
	select {
	case s.queue <- message{level, text, s.dropped}:
		s.dropped = 0
	default:
		s.dropped++
	}
}

// deliver relies on the writer to connect again after the daemon restarts.
func (s *Syslog) deliver(daemon *syslog.Writer) {
	defer close(s.done)
	defer daemon.Close()
	lost := 0
	for m := range s.queue {
		if lost += m.droppedBefore; lost > 0 && daemon.Warning(fmt.Sprintf("dropped %d records that syslog did not take in time", lost)) == nil {
			lost = 0
		}
		send := daemon.Notice
		switch m.level {
		case hclog.Trace:
			send = daemon.Debug
		case hclog.Debug:
			send = daemon.Info
		case hclog.Warn:
			send = daemon.Warning
		case hclog.Error:
			send = daemon.Err
		}
		if send(m.text) != nil {
			lost++
		}
	}
}

// Close gives the daemon a moment to take what is queued.
func (s *Syslog) Close() {
	close(s.queue)
	select {
	case <-s.done:
	case <-time.After(syslogFlush):
	}
}
