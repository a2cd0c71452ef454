//go:build 386 || arm

package forkexec

import "golang.org/x/sys/unix"

// The calls with the plain names take 16-bit IDs here.
const sysSetgroups, sysSetgid, sysSetuid = unix.SYS_SETGROUPS32, unix.SYS_SETGID32, unix.SYS_SETUID32
