package agent

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/logsink"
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

// logOutput hands each record to the console, the log file and syslog.
type logOutput struct {
	config *config.Config

	mu      sync.Mutex
	console io.Writer
	// buffered holds the console's output until the banner has been printed.
	buffered *bytes.Buffer
	file     *logsink.File
	syslog   *logsink.Syslog
	// reportedAt is when a failure of the file was last reported on the console.
	reportedAt time.Time
}

func newLogOutput(c *config.Config, console io.Writer) *logOutput {
	return &logOutput{config: c, console: console, buffered: new(bytes.Buffer)}
}

// open opens the log file and syslog, if they are configured.
func (o *logOutput) open() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	logs := o.config.Logs
	if logs.File != "" {
		limits := logsink.Rotation{Bytes: int64(logs.RotateBytes), Age: logs.RotateDuration, MaxFiles: logs.RotateMaxFiles}
		if o.file, err = logsink.OpenFile(logs.File, limits); err != nil {
			return fmt.Errorf("log_file: %w", err)
		}
	}
	if logs.Syslog {
		if o.syslog, err = logsink.OpenSyslog("", logs.SyslogFacility); err != nil {
			return fmt.Errorf("enable_syslog: %w", err)
		}
	}
	return nil
}

func (o *logOutput) Write(record []byte) (int, error) { return o.LevelWrite(hclog.Info, record) }

// LevelWrite makes it an hclog.LevelWriter. One destination that fails does not keep a record from the others.
func (o *logOutput) LevelWrite(level hclog.Level, record []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.store(level, record)
	return o.show(record)
}

func (o *logOutput) show(record []byte) (int, error) {
	if o.buffered != nil {
		return o.buffered.Write(record)
	}
	return o.console.Write(record)
}

func (o *logOutput) store(level hclog.Level, record []byte) {
	if o.syslog != nil {
		o.syslog.Send(level, record)
	}
	if o.file == nil {
		return
	}
	if _, err := o.file.Write(record); err != nil && time.Since(o.reportedAt) >= time.Minute {
		o.reportedAt = time.Now()
		_, _ = o.show(o.errorRecord("cannot write log_file", "error", err))
	}
}

func (o *logOutput) errorRecord(message string, args ...any) []byte {
	var record bytes.Buffer
	hclog.New(&hclog.LoggerOptions{Output: &record, JSONFormat: o.config.LogJSON}).Error(message, args...)
	return record.Bytes()
}

// storeError writes to the file and syslog an error that the caller prints on the console itself.
func (o *logOutput) storeError(message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.store(hclog.Error, o.errorRecord(message))
}

// flush writes what was buffered to the console, and stops buffering.
func (o *logOutput) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	// There is nowhere to report that the console cannot be written.
	_, _ = o.buffered.WriteTo(o.console)
	o.buffered = nil
}

// reopen opens the log file by its name again, after another program has rotated it.
func (o *logOutput) reopen() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file == nil {
		return nil
	}
	return o.file.Reopen()
}

// close leaves only the console, for whatever still logs.
func (o *logOutput) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != nil {
		// Every record has been written already.
		_ = o.file.Close()
	}
	if o.syslog != nil {
		o.syslog.Close()
	}
	o.file, o.syslog = nil, nil
}
