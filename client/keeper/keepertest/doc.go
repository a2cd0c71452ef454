// Package keepertest runs real keepers in tests, and checks that they leave
// nothing behind.
package keepertest
