//go:build !linux

package csi

import (
	"context"
	"net"
)

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

func isMountRoot(string) bool { return false }

// AbandonMounts has nothing to do where no task can run.
func (m *Manager) AbandonMounts() error { return nil }
