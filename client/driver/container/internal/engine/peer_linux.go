package engine

import (
	"context"
	"net"

	"golang.org/x/sys/unix"
)

// peer returns who listens on the engine's socket. The PID is 0 unless the agent can see that process.
func (e *Engine) peer(ctx context.Context) (pid, uid int) {
	conn, err := e.dial(ctx)
	if err != nil {
		return 0, 0
	}
	defer conn.Close()
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, 0
	}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure leaves 0
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid, uid = int(peer.Pid), int(peer.Uid)
			}
		})
	}
	return pid, uid
}
