//go:build !linux

package cli

// DialableAddress returns the address as it is.
func DialableAddress(address string) string { return address }
