//go:build !linux

package main

func canMount() bool                                         { return false }
func (*plugin) serving(string) bool                          { return true }
func (*plugin) mountVolume(string, string, bool, bool) error { return nil }
func unmount(string) error                                   { return nil }
