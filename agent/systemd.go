package agent

import (
	"fmt"
	"net"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"
)

const notifyTimeout = 5 * time.Second

// serviceManager tells systemd of the agent's state. Without a socket it does nothing.
type serviceManager struct {
	socket string
	logger hclog.Logger
}

// findServiceManager removes the socket from the environment, so that no task or
// child process can send notifications as the agent.
func findServiceManager(logger hclog.Logger) serviceManager {
	const variable = "NOTIFY_SOCKET"
	defer os.Unsetenv(variable)
	return serviceManager{os.Getenv(variable), logger}
}

func (m serviceManager) ready()    { m.notify("READY=1") }
func (m serviceManager) stopping() { m.notify("STOPPING=1") }

// reloading adds the time by which Type=notify-reload matches the answer to its signal.
func (m serviceManager) reloading() {
	var now unix.Timespec
	// This clock always exists.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	m.notify(fmt.Sprintf("RELOADING=1\nMONOTONIC_USEC=%d", time.Duration(now.Nano()).Microseconds()))
}

func (m serviceManager) notify(state string) {
	if m.socket == "" {
		return
	}
	if err := sendDatagram(m.socket, state); err != nil {
		m.logger.Warn("cannot notify systemd", "state", state, "error", err)
	}
}

func sendDatagram(socket, text string) error {
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetWriteDeadline(time.Now().Add(notifyTimeout)); err != nil {
		return err
	}
	_, err = conn.Write([]byte(text))
	return err
}
