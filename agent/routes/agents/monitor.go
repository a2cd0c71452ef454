package agents

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
)

// monitorBacklog bounds the log that is kept for one reader.
const monitorBacklog = 1 << 20

// monitorAgent streams the log of this agent, or of the one that the request names.
func (d Deps) monitorAgent(r *httpapi.Request) (any, error) {
	level := hclog.LevelFromString(cmp.Or(r.Param("log_level"), "info"))
	if level == hclog.NoLevel {
		return nil, httpapi.BadRequest("Unknown log level: %s", r.Param("log_level"))
	}
	return nil, r.OnNamedAgent(func() error { return d.followLog(r, level) })
}

func (d Deps) followLog(r *httpapi.Request, level hclog.Level) error {
	logger, ok := d.Logger.(hclog.InterceptLogger)
	if !ok {
		return errors.New("this agent's log cannot be followed")
	}
	backlog := &logBacklog{ready: make(chan struct{}, 1)}
	sink := hclog.NewSinkAdapter(&hclog.LoggerOptions{
		Level: level, Output: backlog, JSONFormat: r.Flag("log_json"), IncludeLocation: r.Flag("log_include_location"),
	})
	logger.RegisterSink(sink)
	defer logger.DeregisterSink(sink)

	stream := httpapi.StartFrames(r, r.Flag("plain"))
	defer stream.Stop()
	// The first frame is empty, and tells the reader that nothing is missed from here on.
	for frame := (&api.StreamFrame{}); stream.Send(frame) == nil; {
		select {
		case <-backlog.ready:
			if frame = (&api.StreamFrame{Data: backlog.take(r.Flag("log_json"))}); len(frame.Data) > 0 {
				frame.FileEvent = "log"
			}
		case <-r.Context().Done():
			return nil
		}
	}
	// The reader has gone.
	return nil
}

// logBacklog takes log lines without ever making the logger wait.
type logBacklog struct {
	ready chan struct{}

	mu      sync.Mutex
	lines   bytes.Buffer
	dropped int
}

func (b *logBacklog) Write(line []byte) (int, error) {
	b.mu.Lock()
	if b.dropped > 0 || b.lines.Len()+len(line) > monitorBacklog {
		b.dropped++
	} else {
		b.lines.Write(line)
	}
	b.mu.Unlock()
	select {
	case b.ready <- struct{}{}:
	default:
	}
	return len(line), nil
}

// take empties the backlog. A last line counts what did not fit.
func (b *logBacklog) take(asJSON bool) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.dropped > 0 {
		notice := hclog.New(&hclog.LoggerOptions{Name: "monitor", Output: &b.lines, JSONFormat: asJSON})
		notice.Warn(fmt.Sprintf("dropped %d lines that were not read in time", b.dropped))
	}
	lines := b.lines.Bytes()
	b.lines, b.dropped = bytes.Buffer{}, 0
	return lines
}
