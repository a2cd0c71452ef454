//go:build !linux

package main

func canMount() bool                               { return false }
func serving(string) bool                          { return false }
func mountVolume(string, string, bool, bool) error { return nil }
func unmount(string) error                         { return nil }
