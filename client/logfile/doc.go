// Package logfile writes a stream into numbered files of bounded size and
// count, in a directory that untrusted tasks can write to.
package logfile
