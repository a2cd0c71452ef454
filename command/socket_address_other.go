//go:build !linux

package command

func dialable(address string) string { return address }
