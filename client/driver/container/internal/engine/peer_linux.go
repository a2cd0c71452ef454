package engine

import (
	"context"
	"net"

	"golang.org/x/sys/unix"
)

// RootProcess returns who listens on the engine's socket, or 0 unless that is a process of root's that the agent can see.
func (e *Engine) RootProcess(ctx context.Context) (pid int) {
	conn, err := e.Dialer()(ctx)
	if err != nil {
		return 0
	}
	defer conn.Close()
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return 0
	}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure leaves 0
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && peer.Uid == 0 {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}
