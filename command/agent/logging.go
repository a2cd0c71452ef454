package agent

import (
	"bytes"
	"io"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/command/agent/config"
)

func newLogger(c *config.Config, out io.Writer) hclog.InterceptLogger {
	return hclog.NewInterceptLogger(&hclog.LoggerOptions{
		Level:           hclog.LevelFromString(c.LogLevel),
		Output:          out,
		JSONFormat:      c.LogJSON,
		IncludeLocation: c.LogIncludeLocation,
	})
}

// heldWriter keeps the log back until the banner has been printed.
type heldWriter struct {
	out io.Writer

	mu       sync.Mutex
	held     bytes.Buffer
	released bool
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.released {
		return w.out.Write(p)
	}
	return w.held.Write(p)
}

func (w *heldWriter) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
	// There is nowhere to report that the log cannot be written.
	_, _ = w.held.WriteTo(w.out)
}
