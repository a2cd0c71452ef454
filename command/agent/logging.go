package agent

import (
	"bytes"
	"fmt"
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
		Exclude:         isLoneElection(c),
	})
}

// isLoneElection matches raft's warning that it has heard of no leader, if this
// is the only server: it then comes at every start and means nothing.
func isLoneElection(c *config.Config) func(hclog.Level, string, ...any) bool {
	return func(_ hclog.Level, message string, args ...any) bool {
		return c.Server.BootstrapExpect == 1 && message == "heartbeat timeout reached, starting election" &&
			len(args) > 1 && fmt.Sprint(args[1]) == ""
	}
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
