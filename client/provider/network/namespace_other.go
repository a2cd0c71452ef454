//go:build !linux

package network

import "errors"

func canMakeNamespaces() bool  { return false }
func pathOf(string) string     { return "" }
func isPinned(string) bool     { return false }
func pin(string, string) error { return errors.New("network namespaces need Linux") }
func unpin(string) error       { return nil }
