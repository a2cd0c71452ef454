// Package proc names, signals and awaits Linux processes that need not be our
// children, without being fooled by a reused PID.
package proc
