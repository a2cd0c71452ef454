//go:build !386 && !arm

package forkexec

import "golang.org/x/sys/unix"

const sysSetgroups, sysSetgid, sysSetuid = unix.SYS_SETGROUPS, unix.SYS_SETGID, unix.SYS_SETUID
