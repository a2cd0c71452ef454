package gossipio

import (
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

const notDrover = "Drover's servers cannot share a cluster with upstream Nomad's"

// ExplainJoin says what memberlist's errors, which keep only their text, mean here.
func ExplainJoin(err error) error {
	if first := errors.Unwrap(err); first != nil {
		err = first
	}
	switch text := strings.ToLower(err.Error()); {
	case strings.HasSuffix(text, "eof"), strings.Contains(text, "connection reset"), strings.Contains(text, "broken pipe"):
		return fmt.Errorf("%w: it hung up, so it is not the serf port of a Drover server; %s", err, notDrover)
	case strings.Contains(text, "crypt"):
		return fmt.Errorf("%w: all servers need the same server.encrypt key", err)
	}
	return err
}

// NewLogger passes serf's "[LEVEL] text" lines on.
func NewLogger(logger hclog.Logger) *log.Logger {
	return log.New(&relay{logger: logger, strangers: rate.Sometimes{Interval: time.Minute}}, "", 0)
}

type relay struct {
	logger hclog.Logger
	// strangers is for upstream's servers, which call a former peer several times a second.
	strangers rate.Sometimes
}

func (l *relay) Write(line []byte) (int, error) {
	name, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	level := hclog.Trace
	switch name {
	case "[ERR]", "[ERROR]":
		level = hclog.Error
	case "[WARN]":
		level = hclog.Warn
	case "[INFO]":
		level = hclog.Info
	}
	switch {
	case strings.Contains(text, "unacceptable label"):
		text += ": the sender is no Drover server; " + notDrover
		level = hclog.Trace
		l.strangers.Do(func() { level = hclog.Error })
	case strings.HasSuffix(text, "Shutdown without a Leave"), strings.HasSuffix(text, "any previously known node"):
		// Both are what every server that runs alone does.
		level = hclog.Debug
	}
	l.logger.Log(level, text)
	return len(line), nil
}
