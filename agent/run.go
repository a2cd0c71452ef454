// Package agent runs a server, a client or both from one configuration, behind
// the HTTP API.
package agent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/agent/config/cmdline"
	"github.com/drover/drover/version"
)

// Run is `nomad agent`. It returns the exit code: as upstream, 0 only after a
// graceful leave.
func Run(args []string, stdout, stderr io.Writer) int {
	// SIGPIPE is caught so that the agent outlives whatever reads its log.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer signal.Stop(signals)

	p := &process{args: args, stdout: stdout, stderr: stderr, signals: signals}
	settings, warnings, err := config.FromArgs(args)
	if err != nil {
		p.warn(warnings)
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stdout, cmdline.Help())
		return 0
	} else if err != nil {
		p.printError("%v", err)
		return 1
	}

	p.output = newLogOutput(settings, stdout)
	defer p.output.close()
	p.logger, p.json = newLogger(settings, p.output), settings.LogJSON
	p.systemd = findServiceManager(p.logger)
	// The log file may lie in the data directory.
	if err = checkDirs(settings); err == nil {
		err = p.output.open()
	}
	p.warn(warnings)
	if len(settings.Files) > 0 {
		p.print("Loaded configuration from %s", strings.Join(settings.Files, ", "))
	}
	p.print("Starting Nomad agent...")
	if err == nil {
		p.agent, err = start(settings, p.logger)
	}
	if err != nil {
		p.output.flush()
		p.printError("Error starting agent: %v", err)
		return 1
	}
	p.printBanner()
	p.output.flush()
	p.systemd.ready()

	code := p.serve()
	if err := p.agent.close(); err != nil {
		p.printError("Error shutting down: %v", err)
		return 1
	}
	return code
}

// process is the agent as its operator sees it: arguments, output and signals.
type process struct {
	args           []string
	stdout, stderr io.Writer
	signals        <-chan os.Signal
	logger         hclog.InterceptLogger
	// json is set when every line of output must be a log record.
	json    bool
	agent   *agent
	output  *logOutput
	systemd serviceManager
}

func (p *process) print(format string, args ...any) {
	if p.json {
		p.logger.Info(fmt.Sprintf(format, args...))
		return
	}
	fmt.Fprintf(p.stdout, "==> "+format+"\n", args...)
}

func (p *process) printError(format string, args ...any) {
	if p.json {
		p.logger.Error(fmt.Sprintf(format, args...))
		return
	}
	fmt.Fprintf(p.stderr, "==> "+format+"\n", args...)
	if p.output != nil {
		p.output.storeError(fmt.Sprintf(format, args...))
	}
}

func (p *process) warn(warnings []string) {
	for _, warning := range warnings {
		if p.json {
			p.logger.Warn(warning)
		} else {
			fmt.Fprintf(p.stderr, "==> WARNING: %s\n", warning)
		}
	}
}

func (p *process) printBanner() {
	if !p.json {
		c := p.agent.config
		p.print("Nomad agent configuration:\n")
		for _, line := range [][2]any{
			{"Advertise Addrs", addresses(c, c.Advertise.HTTP, c.Advertise.RPC, c.Advertise.Serf)},
			{"Bind Addrs", addresses(c, c.Bind.HTTP, c.Bind.RPC, c.Bind.Serf)},
			{"Client", c.Client.Enabled},
			{"Log Level", c.LogLevel},
			{"Region", fmt.Sprintf("%s (DC: %s)", c.Region, c.Datacenter)},
			{"Server", c.Server.Enabled},
			{"Version", version.Full},
		} {
			fmt.Fprintf(p.stdout, "%22s: %v\n", line[0], line[1])
		}
		fmt.Fprintln(p.stdout)
	}
	p.print("Nomad agent started! Log data will stream in below:")
}

func addresses(c *config.Config, http, rpc, serf any) string {
	if !c.Server.Enabled {
		return fmt.Sprintf("HTTP: %v", http)
	}
	return fmt.Sprintf("HTTP: %v; RPC: %v; Serf: %v", http, rpc, serf)
}

// serve runs until a signal or a fatal error ends the agent.
func (p *process) serve() int {
	for {
		select {
		case err := <-p.agent.fatal:
			p.systemd.stopping()
			p.printError("The agent cannot go on: %v", err)
			return 1
		case finishStart := <-p.agent.resume:
			if err := finishStart(); err != nil {
				p.agent.fail(err)
			}
		case caught := <-p.signals:
			p.print("Caught signal: %v", caught)
			c := p.agent.config
			switch {
			case caught == syscall.SIGHUP:
				p.reload()
			case caught == os.Interrupt && c.LeaveOnInterrupt, caught == syscall.SIGTERM && c.LeaveOnTerminate:
				p.systemd.stopping()
				return p.leave()
			default:
				p.systemd.stopping()
				return 1
			}
		}
	}
}

// reload applies the log level and the certificates, which are all that can change while the agent runs.
func (p *process) reload() {
	p.systemd.reloading()
	defer p.systemd.ready()
	if err := p.output.reopen(); err != nil {
		p.printError("The log file was not reopened: %v", err)
	}
	p.print("Reloading configuration...")
	fresh, warnings, err := config.FromArgs(p.args)
	p.warn(warnings)
	if err != nil {
		p.printError("The configuration is unchanged: %v", err)
		return
	}
	p.logger.SetLevel(hclog.LevelFromString(fresh.LogLevel))
	p.agent.hideSecrets(fresh)
	p.agent.reloadCertificates(fresh.TLS.Settings)

	running := reflect.ValueOf(*p.agent.config)
	for field, value := range reflect.ValueOf(*fresh).Fields() {
		if field.Name != "LogLevel" && field.Name != "Files" && field.Name != "TLS" && !reflect.DeepEqual(value.Interface(), running.FieldByName(field.Name).Interface()) {
			p.logger.Warn("a changed setting takes effect only after a restart", "setting", field.Name)
		}
	}
}

// leave drains the node and leaves the cluster, as configured. A second signal cuts that short.
func (p *process) leave() int {
	p.print("Gracefully shutting down agent...")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	left := make(chan error, 1)
	go func() { left <- p.agent.leave(ctx) }()
	for {
		select {
		case caught := <-p.signals:
			if caught != syscall.SIGHUP {
				cancel()
			}
		case err := <-left:
			if err != nil {
				p.printError("Error leaving the cluster: %v", err)
				return 1
			}
			return 0
		}
	}
}
